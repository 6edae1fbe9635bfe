-- This begins every script. Before it, script.go defines the table limits. Times are in microseconds.

local prefix, args = ARGV[1], cmsgpack.unpack(ARGV[2])
local index, probe = KEYS[1], KEYS[2]
local call = redis.call

local function key(kind, name) return prefix .. kind .. '*' .. name end
local function get(kind, name) return call('GET', key(kind, name)) end
local function milliseconds(time) return math.floor(time / 1000) end
local function setFor(life, kind, name, value) call('SET', key(kind, name), value, 'PX', milliseconds(life)) end

-- clock gives the server's time as a stamp.
local function clock()
	local time = call('TIME')
	return string.format('%010d%06d', time[1], time[2])
end

-- errorIn gives the text of the error that redis.pcall has returned, or false.
local function errorIn(reply) return type(reply) == 'table' and reply.err or false end
local function isWrongType(reply) return string.find(errorIn(reply) or '', 'WRONGTYPE') ~= nil end

-- callOr is call, but gives the stand-in for a key of the wrong type.
local function callOr(standIn, ...)
	local reply = redis.pcall(...)
	if not errorIn(reply) then return reply end
	if isWrongType(reply) then return standIn end
	return call(...) -- to raise the error
end

-- getAny is get, but a key of the wrong type reads as a value that is corrupt.
local corrupt = '?'
local function getAny(kind, name) return callOr(corrupt, 'GET', key(kind, name)) end

-- getHash gives what the struct hash holds.
local function getHash(kind, name)
	local fields = callOr(false, 'HGETALL', key(kind, name))
	return {not fields, fields}
end

-- addTo adds to a hash or a set. It replaces a key of the wrong type, which nobody could read.
local function addTo(command, kind, name, ...)
	if not callOr(false, command, key(kind, name), ...) then
		call('DEL', key(kind, name))
		call(command, key(kind, name), ...)
	end
end
