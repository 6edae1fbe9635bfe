package redis

// Every key is the prefix, a kind, a "*" and a name. No kind ends with another and no name
// holds a "*", so two prefixes never share a key, not even when one begins with the other.
//
//	index*        a set of the circuits' names
//	circuit*NAME  its record
//	log*NAME      the ops that are not in the record yet; usually there are none
//	history*NAME  a hash of its history's slots
//	days0*NAME    a hash of some of its days, up to days16; outages0 to outages4 are alike
//	output*NAME   a hash of its kept output, and in kept*NAME how much each ring has had
//	run*ID        a mark, after the time of its last heartbeat
//	runs*NAME     a set of its marks' IDs; runs* has those of all circuits
//	silent*ID     for how long an overdue mark has been watched; it expires
//	back*NAME     says that a run has just come back from a silence; it expires
//	lease*KEY     the owner of a lease; it expires
//	swept*NAME    says that a call has just looked for dead runs; it expires
//	receipt*ID    says that an op is in the log; it expires
//	ended*ID      says that a mark or a lease is gone for good; it expires
//	past*ID       a record with the ops that came next, for a caller that asks again; it expires
//	witness*ID    shows on a replica that a change has reached it; it expires
//	probe*        never exists
//
// The scripts know none of the breaker's rules, and use only the commands that the
// documented ACL allows: those on strings and sets, HSET and HGETALL. A script that fails
// half way is not undone, so each makes the write that counts last.

func (s *Store) keyOf(kind, name string) string { return s.prefix + kind + "*" + name }

// declaredKeys leads a cluster to the prefix's slot. As one of the two never exists, a
// cluster refuses every script while that slot moves, and none runs on half of the keys.
func (s *Store) declaredKeys() []string { return []string{s.keyOf("index", ""), s.keyOf("probe", "")} }

// A time is 16 digits of microseconds. An item of a log is an ID of 16 characters, a time,
// a length of 8 digits, and an op of that length.
const (
	stampSize  = 16
	idSize     = 16
	lengthSize = 8
)

// prelude begins every script. A script's own arguments begin at ARGV[2]. Among them, inDoubt
// is 1 if an earlier request had no reply, and so may still arrive.
const prelude = `
local call = redis.call
local function key(kind, name) return ARGV[1] .. kind .. '*' .. name end
local function get(kind, name) return call('GET', key(kind, name)) end
local function unlessWrongType(standIn, ...)
	local found = redis.pcall(...)
	if type(found) ~= 'table' or not found.err then return found end
	if string.find(found.err, 'WRONGTYPE') then return standIn end
	error(found)
end
local function peek(kind, name) return unlessWrongType('?', 'GET', key(kind, name)) end
local function fields(kind, name) return unlessWrongType('?', 'HGETALL', key(kind, name)) end
local function clock()
	local t = call('TIME')
	return string.format('%010d%06d', t[1], t[2])
end
local function isStale(mark, now) return now - string.sub(mark, 1, 16) > ` + leaseLifeMS + `000 end
local function unmark(name, id, inDoubt)
	call('DEL', key('run', id), key('silent', id))
	call('SREM', key('runs', name), id)
	call('SREM', key('runs', ''), id)
	if inDoubt == '1' then call('SET', key('ended', id), '', 'PX', 120000) end
end
`

// appendScript adds an op to the log, and returns the record and the log up to that op. The
// last arguments are runs that must be dead.
//
// Asked again after a lost reply, it must return the same, though others may have saved since.
// Say the log was A B when C was added. C's receipt then holds A, the start of that log. Someone
// saves A B, which leaves past*A with the record before them, A B, and C as what follows. Saving
// C leaves past*C. The script follows that chain until it comes to the part that has C.
const appendScript = `
local name, id, op, life, run, inDoubt, ring, output = unpack(ARGV, 2, 9)
local log, first = get('log', name) or '', get('receipt', id)
if first then
	local past = get('past', first)
	while past do
		local record, saved, following = cmsgpack.unpack(past)
		if string.find(saved, id, 1, true) then return {1, record, saved} end
		past = get('past', following)
	end
	return {1, get('circuit', name), log}
end

local now = clock()
for i = 10, #ARGV do
	local found = get('run', ARGV[i])
	if not found or not isStale(found, now) then return {0} end
end
call('SADD', KEYS[1], name)
if ring ~= '' then
	local counts = cjson.decode(get('kept', name) or '{}')
	local count = counts[ring] or 0
	call('HSET', key('output', name), ring .. count % ` + outputLimit + `, now .. output)
	counts[ring] = count + 1
	call('SET', key('kept', name), cjson.encode(counts))
end
log = log .. id .. now .. string.format('%08d', #op) .. op
call('SET', key('log', name), log)
call('SET', key('receipt', id), string.sub(log, 1, 16), 'PX', life)
for i = 10, #ARGV do unmark(name, ARGV[i]) end
if run ~= '' then unmark(name, run, inDoubt) end
return {1, get('circuit', name), log}`

// replaceFunction replaces the record, and cuts off the first size bytes of the log, which are
// now in it. From ARGV[slots] on come the kind of key, the field and the value of each slot. If
// someone may ask again about an op that is cut off, it leaves a link of the chain that appendScript follows.
const replaceFunction = `
local function replace(name, current, log, size, record, slots, mayAskAgain)
	local rest = string.sub(log, size + 1)
	if mayAskAgain then
		local past = cmsgpack.pack(current, string.sub(log, 1, size), string.sub(rest, 1, 16))
		call('SET', key('past', string.sub(log, 1, 16)), past, 'PX', 120000)
	end
	if not current then call('DEL', key('history', name)) end
	for i = slots, #ARGV, 3 do call('HSET', key(ARGV[i], name), ARGV[i + 1], ARGV[i + 2]) end
	if record ~= '' then call('SET', key('circuit', name), record) end
	if rest ~= '' then call('SET', key('log', name), rest) else call('DEL', key('log', name)) end
	if record == '' and rest == '' then call('SREM', KEYS[1], name) end
end
`

// saveScript saves a record that holds the log up to the op last. If that op is gone, someone
// has saved a later record, so the record only moves forward.
//
// After the fixed arguments come the keys of leases to release, and then the
// slots. It returns whether each lease was still the caller's.
const saveScript = replaceFunction + releaseFunction + `
local name, id, last, record, run, inDoubt, token, leases = unpack(ARGV, 2, 9)
local log, current = get('log', name) or '', get('circuit', name)
local at = string.find(log, last, 1, true)
if at then
	local size = at + 39 + tonumber(string.sub(log, at + 32, at + 39))
	replace(name, current, log, size, record, 10 + leases, at > 1 or size < #log or last ~= id or inDoubt == '1')
end
if inDoubt ~= '1' then call('DEL', key('receipt', id)) end
if run ~= '' then unmark(name, run, inDoubt) end
return release(token, 10, 9 + leases, inDoubt)`

// readScript takes whether histories are wanted, and then names.
const readScript = `
local found = {}
for i = 3, #ARGV do
	local history = ARGV[2] == '1' and fields('history', ARGV[i])
	found[i - 2] = {peek('circuit', ARGV[i]), peek('log', ARGV[i]), history}
end
return {clock(), found}`

const namesScript = `return call('SMEMBERS', KEYS[1])`

const outputsScript = `return {fields('output', ARGV[2])}`

// deleteScript takes the names of all chunks, and for each circuit its name, and its record and
// log as they were read. It deletes those that are unchanged.
const deleteScript = `
local done = {}
for i = 3, #ARGV, 3 do
	local name = ARGV[i]
	local record, log = peek('circuit', name) or '', peek('log', name) or ''
	local gone = record == ARGV[i + 1] and log == ARGV[i + 2] or record .. log == ''
	if gone then
		call('DEL', key('circuit', name), key('log', name), key('history', name), key('output', name), key('kept', name))
		local chunks = {}
		for chunk in string.gmatch(ARGV[2], '%S+') do chunks[#chunks + 1] = key(chunk, name) end
		call('DEL', unpack(chunks))
		call('SREM', KEYS[1], name)
	end
	done[#done + 1] = gone and 1 or 0
end
return done`

// outputLimit is store.OutputLimit, for a script.
const outputLimit = "10"
