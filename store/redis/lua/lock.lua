-- Takes a slot and the other keys, and returns the slot's index from 0. Or else it returns a key
-- that has another owner, and that owner.

local token = args.Token
if get('ended', idIn(token)) then return redis.error_reply('the lease has been given up') end

-- chooseSlot gives the first that is free. Asked again after a lost reply, it keeps to the one
-- that it took then.
local function chooseSlot()
	local free
	for i, name in ipairs(args.Slots) do
		local owner = get('lease', name)
		if owner == token then return i end
		if not owner then free = free or i end
	end
	return free or 1
end

local slot = chooseSlot()
local wanted = {args.Slots[slot], unpack(args.Also)}
for _, name in ipairs(wanted) do
	local owner = get('lease', name)
	if owner and owner ~= token then return {0, name, owner} end
end
for _, name in ipairs(wanted) do setFor(limits.leaseLife, 'lease', name, token) end
return {slot - 1}
