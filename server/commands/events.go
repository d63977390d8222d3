package commands

// Class is a set of the kinds of keyspace event, which notify-keyspace-events
// names by letters.
type Class uint16

// The classes, with their letters.
const (
	GenericEvent   Class = 1 << iota // g: del, expire, rename_from and the like
	StringEvent                      // $: also bitmaps and HyperLogLog
	ListEvent                        // l
	SetEvent                         // s
	HashEvent                        // h
	SortedSetEvent                   // z: also geo
	ExpiredEvent                     // x
	EvictedEvent                     // e
	StreamEvent                      // t
	ModuleEvent                      // d: Bloom filters
	NewKeyEvent                      // n: raised by the Context's owner
	KeyMissEvent                     // m: raised by the Context's owner
)

// Notify raises a keyspace event for a key of the current database. It costs a
// comparison when the class is off. The order of calls is the order of events.
func (c *Context) Notify(class Class, event string, key []byte) {
	c.NotifyIn(c.DB, class, event, key)
}

// NotifyIn is Notify for a key of any database.
func (c *Context) NotifyIn(db int, class Class, event string, key []byte) {
	if c.Events&class != 0 {
		c.OnEvent(db, event, key)
	}
}
