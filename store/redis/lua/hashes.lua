-- Returns, for each circuit, its record and its log, and its hashes of the kinds that are wanted.

local found = {}
for i, wanted in ipairs(args.Circuits) do
	local hashes = {}
	for j, kind in ipairs(wanted.Kinds) do hashes[j] = getHash(kind, wanted.Name) end
	found[i] = {{getAny('circuit', wanted.Name), getAny('log', wanted.Name)}, hashes}
end
return found
