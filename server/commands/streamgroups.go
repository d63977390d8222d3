package commands

import (
	"strconv"
	"strings"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/peer"
	"github.com/picket-ha/picket/server/xstream"
)

// keyAfterSubcommand is the key of XGROUP and XINFO.
var keyAfterSubcommand = command.Keys{First: 2, Last: 2, Step: 1}

func streamGroupSpecs() []Spec {
	writes := keyAfterSubcommand.With(command.Writes)
	return []Spec{{Name: "xgroup", Arity: -2, Summary: "Manage the consumer groups of a stream.", Subcommands: []Spec{
		{Name: "create", Arity: -5, Flags: grow, Keys: keyAfterSubcommand.With(command.Inserts), Handler: xgroupCreate,
			Syntax: "<key> <group> <id|$> [MKSTREAM] [ENTRIESREAD <count>]", Summary: "Create a group that starts after an id."},
		{Name: "setid", Arity: -5, Flags: write, Keys: writes, Handler: xgroupSetID,
			Syntax: "<key> <group> <id|$> [ENTRIESREAD <count>]", Summary: "Set the last id that a group was given."},
		{Name: "destroy", Arity: 4, Flags: write, Keys: keyAfterSubcommand.With(command.Deletes), Handler: xgroupDestroy,
			Syntax: "<key> <group>", Summary: "Delete a group."},
		{Name: "createconsumer", Arity: 5, Flags: grow, Keys: keyAfterSubcommand.With(command.Inserts), Handler: xgroupCreateConsumer,
			Syntax: "<key> <group> <consumer>", Summary: "Add a consumer to a group."},
		{Name: "delconsumer", Arity: 5, Flags: write, Keys: keyAfterSubcommand.With(command.Deletes), Handler: xgroupDelConsumer,
			Syntax: "<key> <group> <consumer>", Summary: "Delete a consumer, and forget its pending entries."},
	}}}
}

const (
	errNoKeyOrGroup  = "NOGROUP No such key '%s' or consumer group '%s'"
	errNoGroup       = "NOGROUP No such consumer group '%s' for key name '%s'"
	errGroupNeedsKey = "ERR The XGROUP subcommand requires the key to exist. " +
		"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically."
)

var (
	wordXGroup         = []byte("XGROUP")
	wordSetID          = []byte("SETID")
	wordEntriesRead    = []byte("ENTRIESREAD")
	wordCreateConsumer = []byte("CREATECONSUMER")
	wordXClaim         = []byte("XCLAIM")
	wordNoIdleTime     = []byte("0")
	wordTime           = []byte("TIME")
	wordRetryCount     = []byte("RETRYCOUNT")
	wordForce          = []byte("FORCE")
	wordJustID         = []byte("JUSTID")
	wordLastID         = []byte("LASTID")
)

// groupVisit is a command's work on one consumer group. Replicas are sent its
// outcome, as the XCLAIM and XGROUP commands that Redis sends.
type groupVisit struct {
	c                       *Context
	key                     keyspace.Key
	groupName, consumerName []byte

	item     keyspace.Item
	stream   *xstream.Stream
	group    *xstream.Group
	consumer *xstream.Consumer
	changed  bool
}

// visitGroup opens a group of the command's key. Its stream and group are nil if
// they do not exist; for another type of key it replies with the error.
func (c *Context) visitGroup(name []byte) (v groupVisit, ok bool) {
	v = groupVisit{c: c, key: c.Key, groupName: name}
	if v.stream, ok = c.openStream(c.Key, &v.item); v.stream != nil {
		v.group = v.stream.Group(name)
	}
	return v, ok
}

// enter finds or creates the consumer, which counts as seen. leave must follow.
func (v *groupVisit) enter() {
	c := v.c
	c.propagateTogether()
	if v.consumer = v.group.Consumer(v.consumerName); v.consumer != nil {
		v.consumer.SeenAt = c.Keys.Now()
		return
	}
	v.consumer, v.changed = v.group.AddConsumer(string(v.consumerName), c.Keys.Now()), true
	c.Notify(StreamEvent, "xgroup-createconsumer", v.key.Name)
	c.propagateAs(wordXGroup, wordCreateConsumer, v.key.Name, v.groupName, v.consumerName)
}

func (v *groupVisit) leave() {
	if v.changed {
		v.c.commitState(v.key, &v.item, "")
	}
}

// assign makes an entry pending for the consumer.
func (v *groupVisit) assign(id xstream.ID, at, count int64) {
	d := xstream.Delivery{Owner: v.consumer, At: at, Count: count}
	v.group.Assign(id, d)
	v.consumer.ActiveAt = v.c.Keys.Now()
	v.propagateDelivery(id, d)
}

// drop forgets that a deleted entry is pending.
func (v *groupVisit) drop(id xstream.ID) {
	v.group.Ack(id)
	v.changed = true
	v.c.propagateAs(wordXAck, v.key.Name, v.groupName, id.Text(&v.c.streamRoom.ids[0]))
}

// propagateDelivery makes an entry pending on replicas.
func (v *groupVisit) propagateDelivery(id xstream.ID, d xstream.Delivery) {
	c, room := v.c, &v.c.streamRoom
	v.changed = true
	c.propagateBuilt(append(room.args[:0], wordXClaim, v.key.Name, v.groupName, v.consumerName, wordNoIdleTime, id.Text(&room.ids[0]),
		wordTime, strconv.AppendInt(room.time[:0], d.At, 10), wordRetryCount, c.decimal(d.Count),
		wordForce, wordJustID, wordLastID, v.group.LastID.Text(&room.ids[1])))
}

// propagatePosition tells replicas how far the group has read. Redis 6.2 refuses
// the command that has the count, so it is told the id first, unless the XCLAIM
// of a delivery has just done that.
func (v *groupVisit) propagatePosition(delivered bool) {
	c, room := v.c, &v.c.streamRoom
	v.changed = true
	id := v.group.LastID.Text(&room.ids[0])
	// Only a counter that was set near its limit can have wrapped around.
	counted := v.group.Read > xstream.Unknown
	if !counted || !delivered {
		c.propagateAs(wordXGroup, wordSetID, v.key.Name, v.groupName, id)
	}
	if counted {
		c.propagateBuilt(append(room.args[:0], wordXGroup, wordSetID, v.key.Name, v.groupName, id, wordEntriesRead, c.decimal(v.group.Read)))
	}
}

// finish ends a subcommand of XGROUP that has changed something.
func (v *groupVisit) finish(event string) {
	v.c.commitState(v.key, &v.item, event)
	v.c.propagate()
}

// existingGroup opens the group of an XGROUP subcommand, or else replies with the error.
func (c *Context) existingGroup() (groupVisit, bool) {
	v, ok := c.visitGroup(c.Args[3])
	switch {
	case !ok:
	case v.stream == nil:
		c.Out.Error(errGroupNeedsKey)
	case v.group == nil:
		c.Out.Errorf(errNoGroup, c.Args[3], c.Key.Name)
	}
	return v, v.group != nil
}

// refuseSubcommand replies that a subcommand of container has the wrong options.
func (c *Context) refuseSubcommand(container string) bool {
	c.Out.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", c.Args[1], strings.ToUpper(container))
	return false
}

// groupOptions reads the options of XGROUP CREATE and SETID.
func (c *Context) groupOptions(creating bool) (read int64, makeStream, ok bool) {
	read, ok = xstream.Unknown, true
	for args := c.Args[5:]; ok && len(args) > 0; args = args[1:] {
		switch {
		case creating && command.Is(args[0], "mkstream"):
			makeStream = true
		case len(args) > 1 && command.Is(args[0], "entriesread"):
			c.Uses.Add(peer.StreamCounters)
			args = args[1:]
			read, ok = c.integer(args[0])
			ok = ok && (read >= xstream.Unknown || c.refuse("ERR value for ENTRIESREAD must be positive or -1"))
		default:
			ok = c.refuseSubcommand("xgroup")
		}
	}
	return read, makeStream, ok
}

func xgroupCreate(c *Context) {
	const mostArgs = 8
	read, makeStream, ok := c.groupOptions(true)
	if !ok {
		return
	}
	v, ok := c.visitGroup(c.Args[3])
	if !ok || v.stream == nil && !makeStream && !c.refuse(errGroupNeedsKey) || len(c.Args) > mostArgs && !c.refuseSubcommand("xgroup") {
		return
	}
	isNew := v.stream == nil
	if isNew {
		v.stream = newStream(&v.item)
	}
	id := v.stream.LastID
	if string(c.Args[4]) != "$" {
		if id, ok = c.exactID(c.Args[4]); !ok {
			return
		}
	}
	if v.group != nil {
		c.Out.Error("BUSYGROUP Consumer Group name already exists")
		return
	}
	v.stream.AddGroup(string(v.groupName), id, read)
	if v.finish("xgroup-create"); isNew {
		c.Host.Touched(c.DB, c.Key.Name)
	}
	c.Out.OK()
}

func xgroupSetID(c *Context) {
	const mostArgs = 7
	read, _, ok := c.groupOptions(false)
	if !ok {
		return
	}
	v, ok := c.existingGroup()
	if !ok || len(c.Args) > mostArgs && !c.refuseSubcommand("xgroup") {
		return
	}
	id := v.stream.LastID
	if string(c.Args[4]) != "$" {
		if id, ok = c.looseID(c.Args[4], 0); !ok {
			return
		}
	}
	v.group.LastID, v.group.Read = id, read
	v.finish("xgroup-setid")
	c.Signal(c.Key.Name)
	c.Out.OK()
}

func xgroupDestroy(c *Context) {
	v, ok := c.visitGroup(c.Args[3])
	if !ok || v.stream == nil && !c.refuse(errGroupNeedsKey) {
		return
	}
	if c.flag(v.group != nil); v.group != nil {
		v.stream.RemoveGroup(v.group)
		v.finish("xgroup-destroy")
		c.Signal(c.Key.Name)
	}
}

func xgroupCreateConsumer(c *Context) {
	v, ok := c.existingGroup()
	if !ok {
		return
	}
	isNew := v.group.Consumer(c.Args[4]) == nil
	if c.flag(isNew); isNew {
		v.group.AddConsumer(string(c.Args[4]), c.Keys.Now())
		v.finish("xgroup-createconsumer")
	}
}

func xgroupDelConsumer(c *Context) {
	v, ok := c.existingGroup()
	if !ok {
		return
	}
	pending := 0
	if consumer := v.group.Consumer(c.Args[4]); consumer != nil {
		pending = consumer.PendingCount()
		v.group.RemoveConsumer(consumer)
		v.finish("xgroup-delconsumer")
	}
	c.Out.Int(int64(pending))
}
