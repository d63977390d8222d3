package loop

// Poll serves what is ready now, and ends no turn. It is for a handler that takes
// long, and must have stopped reading its own connection. The bytes that it was
// given stay valid.
func (l *Loop) Poll() {
	if l.spare == nil {
		l.spare = make([]byte, readSize)
	}
	l.arrivals.deliver()
	interrupted := l.poller.events
	l.buf, l.spare = l.spare, l.buf
	l.restListeners(0)
	events, _ := l.poller.wait(0) // Run meets the same error, unless it passes
	l.serve(events)
	l.buf, l.spare = l.spare, l.buf
	l.poller.events = interrupted
}
