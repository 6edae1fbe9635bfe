-- Renews those of the leases that are the caller's, and says whether all are.

local hasAll = true
for _, name in ipairs(args.Keys) do
	if get('lease', name) == args.Token then setFor(limits.leaseLife, 'lease', name, args.Token) else hasAll = false end
end
return {hasAll}
