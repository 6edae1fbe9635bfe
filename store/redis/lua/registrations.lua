-- These functions keep the registrations of runs. Each begins with the stamp of its last heartbeat.

local everyCircuit = ''

local function heartbeatOf(registration) return string.sub(registration, 1, limits.stampSize) end
local function isStale(registration, now) return now - heartbeatOf(registration) > limits.leaseLife end
local function runsOf(name) return callOr({}, 'SMEMBERS', key('runs', name)) end

-- registrationOf gives false also for one that has no stamp, since nothing can be said of its run.
local function registrationOf(id)
	local found = getAny('run', id)
	return found and string.find(heartbeatOf(found), '^%d+$') and found or false
end

-- register returns an error where it would raise one. If the run has ended, the request is an
-- old one that the network delivered late.
local function register(name, id, registration)
	if get('ended', id) then return false end
	local reply = redis.pcall('SADD', key('runs', name), id)
	if isWrongType(reply) then
		addTo('SADD', 'runs', name, id)
	elseif errorIn(reply) then
		return errorIn(reply)
	end
	addTo('SADD', 'runs', everyCircuit, id)
	call('SET', key('run', id), registration)
	return false
end

local function deregister(name, id, inDoubt)
	call('DEL', key('run', id), key('silent', id))
	callOr(0, 'SREM', key('runs', name), id)
	callOr(0, 'SREM', key('runs', everyCircuit), id)
	if inDoubt then setFor(limits.longestDelay, 'ended', id, '') end
end
