package redis

import (
	"context"
	"sync/atomic"

	"cb/internal/breaker"
	"cb/store/internal/format"
)

// mark is this process's run. It never expires, since a lost run must still be recorded.
// silence.go says when its run counts as dead.
type mark struct {
	store *Store
	run   breaker.Run
	gone  atomic.Bool
}

// id is "" for a nil mark.
func (m *mark) id() string {
	if m == nil {
		return ""
	}
	return idText(m.run.ID)
}

// Heartbeat also brings back a mark that the server has lost, or that was taken for dead.
func (m *mark) Heartbeat(ctx context.Context, run breaker.Run) error {
	run.Started = m.run.Started
	value, err := format.EncodeRun(&run)
	if err == nil && !m.gone.Load() {
		_, err = m.store.keepAlive(ctx, heartbeatScript, run.Circuit, m.id(), value)
	}
	return err
}

func (m *mark) Release(ctx context.Context) {
	if !m.gone.Swap(true) {
		_, _ = m.store.eval(ctx, unmarkScript, m.store.inDoubt(), m.run.Circuit, m.id())
	}
}

// Deregister implements store.Store.
func (s *Store) Deregister(ctx context.Context, runs []breaker.Run) error {
	args := []any{false}
	for _, run := range runs {
		args = append(args, run.Circuit, idText(run.ID))
	}
	_, err := s.eval(ctx, unmarkScript, args...)
	return err
}

// Runs implements store.Reader. A store that is only read cannot note how long it has watched
// a run, and goes by the last heartbeat alone.
func (s *Store) Runs(ctx context.Context, circuit string, ids ...uint64) (runs []breaker.Run, err error) {
	args := []any{s.options.ReadOnly, circuit}
	for _, id := range ids {
		args = append(args, idText(id))
	}
	s.watch(ctx, func() bool {
		var r reply
		r, err = s.eval(ctx, runsScript, args...)
		runs = append(decodeMarks(r.list(0), breaker.Running), decodeMarks(r.list(1), breaker.Lost)...)
		return r.yes(2)
	})
	return runs, err
}

// decodeMarks leaves out a mark that does not read. Nothing could be said of its run.
func decodeMarks(marks reply, state breaker.RunState) (runs []breaker.Run) {
	for i := range marks {
		heartbeat, value := cutStamp(marks.text(i))
		run, err := format.DecodeRun(value)
		if err != nil {
			continue
		}
		run.LastHeartbeat, run.State = heartbeat, state
		if run.Started.IsZero() {
			run.Started = heartbeat
		}
		runs = append(runs, run)
	}
	return runs
}

// markFunction returns an error where it would raise one. If the run has ended, the
// request is an old one that the network delivered late.
const markFunction = `
local function mark(name, id, value)
	if get('ended', id) then return false end
	local done = redis.pcall('SADD', key('runs', name), id)
	if type(done) == 'table' then return done.err end
	call('SADD', key('runs', ''), id)
	call('SET', key('run', id), value)
	return false
end
`

// queryScript looks for dead runs on every call while there are few, and otherwise on one
// call in two seconds and on those that are watching one. Without a mark to write, it probes
// whether it could write.
const queryScript = markFunction + judgeFunction + `
local name, id, value, watching = unpack(ARGV, 2, 5)
local now, dead, unsure, refusal = clock(), {}, get('back', name) and 1 or 0
if value ~= '' then
	refusal = mark(name, id, now .. value)
else
	refusal = redis.pcall('SET', KEYS[2], '', 'XX')
	refusal = refusal and refusal.err or false
end
if watching == '1' or not get('swept', name) then
	local ids = call('SMEMBERS', key('runs', name))
	if #ids > 8 then redis.pcall('SET', key('swept', name), '', 'PX', 2000) end
	for _, other in ipairs(ids) do
		local found = get('run', other)
		local state = found and judge(other, found, now)
		if state == 'dead' then dead[#dead + 1] = found end
		if state == 'unsure' then unsure = 1 end
		if not found and not refusal then unmark(name, other) end
	end
end
return {now, get('circuit', name), get('log', name), dead, refusal, unsure}`

// heartbeatScript has calls wait for a second when a run comes back from a silence. Its
// locks may have expired, and it is about to take them again.
const heartbeatScript = markFunction + `
local name, id, now = ARGV[2], ARGV[3], clock()
local before = get('run', id)
local refusal = mark(name, id, now .. ARGV[4])
if refusal then return redis.error_reply(refusal) end
if before and now - string.sub(before, 1, 16) > ` + overdueAfter + ` then call('SET', key('back', name), '', 'PX', 1000) end
return {}`

// unmarkScript takes inDoubt, and then pairs of a name and an ID.
const unmarkScript = `
for i = 3, #ARGV, 2 do unmark(ARGV[i], ARGV[i + 1], ARGV[2]) end
return {}`

// runsScript takes whether it may only read, a name, which may be empty, and perhaps the IDs that
// are wanted. It returns the living, the dead, and whether it is unsure of any of the living.
const runsScript = judgeFunction + `
local now, living, dead, unsure = clock(), {}, {}, 0
for _, id in ipairs(#ARGV > 3 and {unpack(ARGV, 4)} or call('SMEMBERS', key('runs', ARGV[3]))) do
	local found = get('run', id)
	if found then
		local state = isStale(found, now) and 'dead'
		if ARGV[2] ~= '1' then state = judge(id, found, now) end
		table.insert(state == 'dead' and dead or living, found)
		if state == 'unsure' then unsure = 1 end
	end
end
return {living, dead, unsure}`
