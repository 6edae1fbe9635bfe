-- Registers a run, and reads its circuit. Without a run it probes whether it could write.
--
-- It looks for dead runs on every call while there are few. Otherwise one call in a while does
-- so, and those that are watching a run.

local fewRuns, sweepInterval = 8, 2e6
local name, now = args.Name, clock()
local dead, unsure = {}, getAny('back', name) ~= false

local refusal
if args.Registration ~= '' then
	refusal = register(name, args.Run, now .. args.Registration)
else
	refusal = errorIn(redis.pcall('SET', probe, '', 'XX'))
end

if args.Watching or not getAny('swept', name) then
	local ids = runsOf(name)
	if #ids > fewRuns then redis.pcall('SET', key('swept', name), '', 'PX', milliseconds(sweepInterval)) end
	for _, id in ipairs(ids) do
		local registration = registrationOf(id)
		local state = registration and judge(id, registration, now)
		if state == 'dead' then table.insert(dead, registration) end
		if state == 'unsure' then unsure = true end
		if not registration and not refusal then deregister(name, id) end
	end
end
return {now, {getAny('circuit', name), getAny('log', name)}, dead, refusal, unsure}
