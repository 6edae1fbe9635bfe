package config

// Flags are the settings on a command line, as typed, by long name.
type Flags map[string]string

// Rules picks the flags that a ticket carries from allow to record. Commands are
// left out, so that a ticket never runs anything, and so is the way to the store.
func (f Flags) Rules() Flags {
	rules := Flags{}
	for _, setting := range Table() {
		if text, ok := f[setting.Name]; ok && setting.Commands == Calls && setting.Kind != Shell && setting.Name != RequireStore {
			rules[setting.Name] = text
		}
	}
	return rules
}

// Inherit adds the rules from a ticket that the flags do not speak of themselves.
func (f Flags) Inherit(ticket Flags) {
	rules := ticket.Rules()
	_, hasShow := f[show]
	if _, hasQuiet := f[quiet]; hasShow || hasQuiet {
		delete(rules, show)
		delete(rules, quiet)
	}
	for name, text := range rules {
		if _, ok := f[name]; !ok {
			f[name] = text
		}
	}
}
