package commands

import (
	"github.com/picket-ha/picket/internal/command"
)

// Redis's XADD IDMP remembers producers' recent messages in order to drop a
// repeat. No snapshot that other servers load can hold that memory, so picket
// has none. It follows a master that does, and refuses its own clients.

const errNoProducers = "ERR picket does not remember the messages of producers (IDMP)"

func producerSpecs() []Spec {
	keys := oneKey.With(command.Writes)
	return []Spec{
		{Name: "xcfgset", Arity: -2, Flags: writeFast, Keys: keys, Handler: configureProducers, Summary: "Accepted from a Redis master only; it changes no entry."},
		{Name: "xidmprecord", Arity: 5, Flags: writeFast, Keys: keys, Handler: configureProducers, Summary: "Accepted from a Redis master only; it changes no entry."},
	}
}

// allowProducers reports whether the request is a master's, or else replies with the error.
func (c *Context) allowProducers() bool {
	c.dialect()
	return c.fromMaster() || c.refuse(errNoProducers)
}

func configureProducers(c *Context) {
	if c.allowProducers() {
		c.Out.OK()
	}
}

// producerWords returns how many arguments an option of XADD that names a
// producer has after its first, or 0 for any other.
func producerWords(word []byte) int {
	switch {
	case command.Is(word, "idmp"):
		return 2
	case command.Is(word, "idmpauto"):
		return 1
	}
	return 0
}
