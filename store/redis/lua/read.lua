-- Returns the time, and the record and the log of each circuit.

local found = {}
for i, name in ipairs(args.Names) do found[i] = {getAny('circuit', name), getAny('log', name)} end
return {clock(), found}
