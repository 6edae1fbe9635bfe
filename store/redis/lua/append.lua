-- Adds each op to its circuit's log, and returns the record and the log up to that op.

-- asBefore gives the same answer again after a lost reply, though others may have saved since.
-- Say the log was A B when C was added. C's receipt then holds A, the start of that log. Someone
-- saves A B, which leaves past*A with the record before them, A B, and C as what follows. Saving
-- C leaves past*C. This follows that chain until it comes to the part that has C.
local function asBefore(change, receipt)
	local past = get('past', receipt)
	while past do
		local record, saved, following = cmsgpack.unpack(past)
		if holds(saved, change.ID) then return record, saved end
		past = get('past', following)
	end
	return getAny('circuit', change.Name), getAny('log', change.Name)
end

local function areLost(ids, now)
	for _, id in ipairs(ids) do
		local registration = registrationOf(id)
		if not registration or not isStale(registration, now) then return false end
	end
	return true
end

-- keepOutput overwrites the oldest output of a ring. If the counts do not read, they begin again.
local function keepOutput(name, ring, output)
	local decodes, counts = pcall(cjson.decode, getAny('kept', name) or '{}')
	if not decodes or type(counts) ~= 'table' then counts = {} end
	local count = tonumber(counts[ring]) or 0
	addTo('HSET', 'output', name, ring .. count % limits.outputLimit, output)
	counts[ring] = count + 1
	call('SET', key('kept', name), cjson.encode(counts))
end

local function append(change, now)
	local name, receipt = change.Name, get('receipt', change.ID)
	if receipt then return {true, {asBefore(change, receipt)}} end
	if not areLost(change.Lost, now) then return {false} end

	local record, log = getAny('circuit', name), getAny('log', name) or ''
	if record == corrupt or log == corrupt then return {true, {record, log}} end -- for the caller to report

	call('SADD', index, name)
	if change.Ring ~= '' then keepOutput(name, change.Ring, now .. change.Output) end
	log = log .. newItem(change.ID, now, change.Op)
	call('SET', key('log', name), log)
	setFor(args.ReceiptLife, 'receipt', change.ID, firstID(log))
	for _, id in ipairs(change.Lost) do deregister(name, id) end
	if change.Run ~= '' then deregister(name, change.Run, args.InDoubt) end
	return {true, {record, log}}
end

local now, answers = clock(), {}
for i, change in ipairs(args.Changes) do answers[i] = append(change, now) end
return answers
