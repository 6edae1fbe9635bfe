package redis

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"strings"
	"time"

	"cb/store"
)

//go:embed lua
var luaFiles embed.FS

// script names the files of a Lua script: those whose functions it uses, and then its own.
//
// The script finds the fields of an A, by their names, in its table args. The list that it
// returns fills an R, with the fields of a struct in their order.
//
// Scripts know none of the breaker's rules, and use only the commands that the documented ACL
// allows. Each is written so that running it twice does no harm. One that fails half way is
// not undone, so each makes the write that counts last.
type script[A, R any] []string

// none stands for the arguments or the result of a script that has none.
type none struct{}

// longestDelay is for how long the network may hold a request back.
const longestDelay = 2 * time.Minute

// luaLimits defines the table in which every script finds the constants that it shares with Go.
func luaLimits() string {
	return fmt.Sprintf("local limits = {idSize = %d, stampSize = %d, lengthSize = %d, outputLimit = %d, ",
		idSize, stampSize, lengthSize, store.OutputLimit) +
		fmt.Sprintf("leaseLife = %d, longestDelay = %d, ", leaseLife.Microseconds(), longestDelay.Microseconds()) +
		fmt.Sprintf("overdueAfter = %d, provingTime = %d, longestStep = %d, silenceLife = %d}\n",
			overdueAfter.Microseconds(), provingTime.Microseconds(), longestStep.Microseconds(), silenceLife.Microseconds())
}

// source leaves out the lines of comment, since the text goes to the server with every request.
func (sc script[A, R]) source() string {
	var text strings.Builder
	text.WriteString(luaLimits())
	for _, name := range append([]string{"prelude.lua"}, sc...) {
		file, err := luaFiles.ReadFile("lua/" + name)
		if err != nil {
			panic(err) // the files are part of the program
		}
		for line := range strings.Lines(string(file)) {
			if line = strings.TrimLeft(line, "\t\n"); !strings.HasPrefix(line, "--") {
				text.WriteString(line)
			}
		}
	}
	return text.String()
}

func (sc script[A, R]) request(args A) request {
	return request{source: sc.source(), args: pack(args)}
}

// result decodes what came of a request.
func (sc script[A, R]) result(reply any, err error) (result R, _ error) {
	err = cmp.Or(err, unpack(reply, &result))
	return result, err
}

// run sends a plain request.
func (sc script[A, R]) run(ctx context.Context, s *Store, args A) (R, error) {
	return sc.result(s.send(ctx, sc.request(args)))
}

// write sends a request that changes a circuit.
func (sc script[A, R]) write(ctx context.Context, s *Store, args A) (R, error) {
	q := sc.request(args)
	q.changes = true
	return sc.result(s.send(ctx, q))
}

// keepAlive sends the request that renews a lease or a registration. Its tries come faster as
// the expiry nears, so that one gets through if the server is back at all by then.
func (sc script[A, R]) keepAlive(ctx context.Context, s *Store, args A) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, leaseLife-store.HeartbeatInterval)
	defer cancel()
	q := sc.request(args)
	q.hurry = true
	return sc.result(s.send(ctx, q))
}
