-- Renews a registration. When a run comes back from a silence, calls wait for a moment: its locks
-- may have expired, and it is about to take them again.

local timeToTakeLocks = 1e6
local now, before = clock(), registrationOf(args.Run)
local refusal = register(args.Name, args.Run, now .. args.Registration)
if refusal then return redis.error_reply(refusal) end
if before and now - heartbeatOf(before) > limits.overdueAfter then setFor(timeToTakeLocks, 'back', args.Name, '') end
return {}
