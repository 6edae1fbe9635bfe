-- judge gives 'dead' or 'alive', or 'unsure' if more looks will tell; silence.go has the rule.
-- A server that takes no writes takes no heartbeats either, so there every run stays alive.
local function judge(id, registration, now)
	local heartbeat = heartbeatOf(registration)
	if now - heartbeat <= limits.overdueAfter then return 'alive' end

	local lastLook, watched = string.match(getAny('silent', id) or '', '^' .. heartbeat .. ' (%d+) (%d+)$')
	watched = lastLook and tonumber(watched) or 0
	if watched >= limits.provingTime then return 'dead' end
	if lastLook then watched = watched + math.max(math.min(now - lastLook, limits.longestStep), 0) end

	local note = string.format('%s %s %d', heartbeat, now, watched)
	if errorIn(redis.pcall('SET', key('silent', id), note, 'PX', milliseconds(limits.silenceLife))) then return 'alive' end
	return watched >= limits.provingTime and 'dead' or 'unsure'
end
