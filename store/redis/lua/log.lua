-- These functions know the layout of a log. Each item is an ID, a stamp, a length, and an op of that length.

local function newItem(id, now, op) return id .. now .. string.format('%0' .. limits.lengthSize .. 'd', #op) .. op end
local function firstID(log) return string.sub(log, 1, limits.idSize) end
local function holds(log, id) return string.find(log, id, 1, true) end

-- cutAfter splits a log at the end of the item with an ID. It gives nil if there is none.
local function cutAfter(log, id)
	local idStart = holds(log, id)
	if not idStart then return nil end
	local lengthStart = idStart + limits.idSize + limits.stampSize
	local opStart = lengthStart + limits.lengthSize
	local nextStart = opStart + tonumber(string.sub(log, lengthStart, opStart - 1))
	return string.sub(log, 1, nextStart - 1), string.sub(log, nextStart)
end
