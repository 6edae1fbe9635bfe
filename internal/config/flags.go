package config

// Flags are the settings on a command line, as typed, by long name.
type Flags map[string]string

// Has reports whether a flag was typed.
func (f Flags) Has(name string) bool {
	_, ok := f[name]
	return ok
}

// Rules picks the flags that a ticket carries from allow to record. Of a hook it
// keeps only that there was one, so that a ticket never runs anything.
func (f Flags) Rules() Flags {
	rules := Flags{}
	for _, setting := range Table() {
		switch text := f[setting.Name]; {
		case !f.Has(setting.Name), setting.Commands != Calls, setting.Name == RequireStore:
		case setting.Kind != Shell:
			rules[setting.Name] = text
		case text != "":
			rules[setting.Name] = ""
		}
	}
	return rules
}

// Inherit adds the rules from a ticket that the flags do not speak of themselves.
func (f Flags) Inherit(ticket Flags) {
	rules := ticket.Rules()
	delete(rules, OnOpen)
	delete(rules, OnClose)
	if f.Has(show) || f.Has(quiet) {
		delete(rules, show)
		delete(rules, quiet)
	}
	for name, text := range rules {
		if !f.Has(name) {
			f[name] = text
		}
	}
}
