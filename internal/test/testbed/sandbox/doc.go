// Package sandbox gives a test a small host of its own, on which it may edit /etc, run cron
// and systemd, and install packages. It needs Linux, root and Debian's cron, and skips the
// test without root. Nothing in the product imports it.
//
// The host's root is a tmpfs. Of the machine's files it sees only /usr, through an overlay that
// takes the writes. It has none of the machine's users, crontabs, units or processes.
// This keeps a test's mistakes off the machine. It is no defence against a hostile program.
//
// A package that uses it calls rig.Main from TestMain, which builds cb.
//
//	h := sandbox.New(t)
//	deploy := h.As("deploy")
//	deploy.Crontab("SHELL=" + sandbox.Binary + "\n0 4 * * * ./backup\n")
//	deploy.StartLine("./backup").Exits(127)
//	deploy.CB("status").Exits(0)
package sandbox
