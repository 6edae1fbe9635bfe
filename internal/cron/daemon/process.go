package daemon

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// process is a running cron daemon.
type process struct {
	exists bool
	hidden bool // its environment cannot be read, or root's processes cannot even be listed

	dir     string // in proc
	args    []string
	environ []string
}

// running finds the cron that root runs in cb's own PID namespace. A container's cron, or a
// user's program of that name, says nothing about this host's jobs.
func running(root fs.FS) process {
	self := readStatus(root, "proc/self")
	entries, _ := fs.ReadDir(root, "proc") // where there is none, no cron is found
	parents, args := map[string]string{}, map[string][]string{}
	var found []string
	for _, entry := range entries {
		pid, dir := entry.Name(), "proc/"+entry.Name()
		if strings.Trim(pid, "0123456789") != "" {
			continue
		}
		name, _ := fs.ReadFile(root, dir+"/comm") // it may have ended
		if !slices.Contains([]string{"cron\n", "crond\n", "busybox\n"}, string(name)) {
			continue
		}
		status := readStatus(root, dir)
		args[pid], _ = readList(root, dir+"/cmdline") // a zombie has none
		isCron := len(args[pid]) > 0 && (string(name) != "busybox\n" || slices.Contains(args[pid][:min(2, len(args[pid]))], "crond"))
		// Each nested namespace adds an ID, and one who is not root may not read the namespace itself.
		isHere := len(strings.Fields(status["NSpid"])) == len(strings.Fields(self["NSpid"]))
		if isCron && isHere && strings.HasPrefix(status["Uid"], "0\t") {
			found, parents[pid] = append(found, pid), status["PPid"]
		}
	}
	for _, pid := range found {
		if _, isFork := parents[parents[pid]]; !isFork { // cron forks for each job
			p := process{exists: true, dir: "proc/" + pid, args: args[pid]}
			var err error
			p.environ, err = readList(root, p.dir+"/environ")
			p.hidden = err != nil
			return p
		}
	}
	_, err := fs.ReadFile(root, "proc/1/comm")
	return process{hidden: len(self) > 0 && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission))}
}

// dialect names the daemon's kind, or gives "".
func (p process) dialect(root fs.FS) string {
	if !p.exists {
		return ""
	}
	// Only root may follow the first of these.
	candidates := []string{p.dir + "/exe"}
	if program, isAbsolute := strings.CutPrefix(path.Clean(p.args[0]), "/"); isAbsolute {
		candidates = append(candidates, program)
	} else if program == "busybox" {
		return program
	} else {
		for _, usual := range programs {
			if path.Base(usual) == path.Base(program) {
				candidates = append(candidates, usual)
			}
		}
	}
	for _, program := range candidates {
		if name := dialectOf(root, program); name != "" {
			return name
		}
	}
	return ""
}

func readStatus(root fs.FS, dir string) map[string]string {
	text, _ := fs.ReadFile(root, dir+"/status") // the process may have ended
	fields := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = strings.TrimSpace(value)
	}
	return fields
}

// readList reads a file whose items each end in a NUL.
func readList(root fs.FS, file string) ([]string, error) {
	text, err := fs.ReadFile(root, file)
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == 0 }), err
}
