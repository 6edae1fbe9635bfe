-- Saves records that hold their logs up to an op, and cuts that part off. If the op is gone,
-- someone has saved a later record, so a record only moves forward. For each it returns whether
-- the lease that it released was still the caller's.

local function replace(save)
	local name = save.Name
	local saved, rest = cutAfter(getAny('log', name) or '', save.LastID)
	if not saved then return end

	-- Someone may ask again about an op that is cut off, so leave a link of the chain that
	-- append.lua follows. Nobody will if the log was the caller's op alone, and it is in no doubt.
	local before = getAny('circuit', name)
	if firstID(saved) ~= save.ID or save.LastID ~= save.ID or rest ~= '' or args.InDoubt then
		setFor(limits.longestDelay, 'past', firstID(saved), cmsgpack.pack(before, saved, firstID(rest)))
	end

	if not before then call('DEL', key('history', name)) end
	for _, field in ipairs(save.Fields) do addTo('HSET', field.Kind, name, field.Name, field.Value) end
	if save.Record ~= '' then call('SET', key('circuit', name), save.Record) end
	if rest ~= '' then call('SET', key('log', name), rest) else call('DEL', key('log', name)) end
	if save.Record == '' and rest == '' then call('SREM', index, name) end
end

local hadLease = {}
for i, save in ipairs(args.Saves) do
	replace(save)
	if not args.InDoubt then call('DEL', key('receipt', save.ID)) end
	if save.Run ~= '' then deregister(save.Name, save.Run, args.InDoubt) end
	hadLease[i] = release(save.Lease, args.InDoubt)
end
return hadLease
