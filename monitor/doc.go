// Package monitor is everything that a sentinel says to data nodes: it probes
// them, keeps a [group.Observation] of each, meets other sentinels on their
// hello channel, and carries out steps.
//
// A watched [Node] has two connections. The link, over go-redis, carries PING,
// INFO and steps. The subscription, in RESP3, receives hellos and news and
// also publishes hellos, so a PUBLISH that CLIENT PAUSE blocks holds up nothing
// else. It is always being read, and so is the first to see a process die.
//
// Links borrow a go-redis client for each exchange, and routine work keeps to
// rates for all nodes together, so that thousands can be watched.
//
// Only the subscription's reader is a standing goroutine. The rest are tasks,
// which cost a timer while idle:
//
//   - the prober sends PING and INFO on the link;
//   - the seeker dials while there is no link, or while its reply is overdue;
//   - the subscriber sets up the subscription while the node answers;
//   - the greeter publishes hellos;
//   - the auditor finds missing permissions before a failover needs them.
//
// They report to the node's state, which one mutex guards and which is never
// locked during I/O or a callback. Silence is timed on a clock that stands
// still while this process does not run.
package monitor
