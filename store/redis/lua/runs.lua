-- Returns the registrations of the living and of the dead, and whether it is unsure of any of the living.

local now, living, dead, unsure = clock(), {}, {}, false
for _, id in ipairs(#args.IDs > 0 and args.IDs or runsOf(args.Name)) do
	local registration = registrationOf(id)
	if registration then
		local state = isStale(registration, now) and 'dead'
		if not args.ReadOnly then state = judge(id, registration, now) end
		table.insert(state == 'dead' and dead or living, registration)
		if state == 'unsure' then unsure = true end
	end
end
return {living, dead, unsure}
