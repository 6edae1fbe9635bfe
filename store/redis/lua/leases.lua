-- These functions keep leases. A lease's value is its owner's token, which begins with an ID.

local function idIn(token) return string.sub(token, 1, limits.idSize) end

-- release deletes those of the leases that are the owner's, and says whether all were.
local function release(lease, inDoubt)
	local hadAll = true
	for _, name in ipairs(lease.Keys) do
		if get('lease', name) == lease.Token then call('DEL', key('lease', name)) else hadAll = false end
	end
	if inDoubt and lease.Token ~= '' then
		redis.pcall('SET', key('ended', idIn(lease.Token)), '', 'PX', milliseconds(limits.longestDelay))
	end
	return hadAll
end
