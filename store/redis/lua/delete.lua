-- Deletes those of the circuits whose record and log are as the caller read them, and says
-- for each whether it is gone.

-- A circuit has some thirty keys, so what they begin with is put together only once.
local stems, keys = {}, {}
for i, kind in ipairs(args.Kinds) do stems[i] = key(kind, '') end

local function delete(circuit)
	local name = circuit.Name
	local record, log = getAny('circuit', name) or '', getAny('log', name) or ''
	local isGone = record == '' and log == ''
	if not isGone and (record ~= circuit.Record or log ~= circuit.Log) then return false end

	for i = 1, #stems do keys[i] = stems[i] .. name end
	call('DEL', unpack(keys))
	call('SREM', index, name)
	return true
end

local gone = {}
for i, circuit in ipairs(args.Circuits) do gone[i] = delete(circuit) end
return gone
