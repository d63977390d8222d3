package load

import (
	"bytes"
	"fmt"
)

// part is a stretch of the expected bytes. They are whole replies or, if the
// part is open, the start of one.
type part struct {
	size           int
	open, nullable bool
}

// appendPart joins exact replies, so that they are compared in one go.
func appendPart(parts []part, p part) []part {
	if last := len(parts) - 1; last >= 0 && !p.open && !parts[last].open {
		parts[last].size += p.size
		return parts
	}
	return append(parts, p)
}

// checker follows the replies to one batch as they arrive, in pieces of any size.
type checker struct {
	want  []byte
	parts []part
	done  int // how much of an exact part has come

	// Within an open reply, values are still due, after skip bytes of a string.
	values, skip int
	line         []byte // a line that was cut
}

func (c *checker) expect(s *script) { c.want, c.parts = s.reply, s.parts }

func (c *checker) finished() bool { return len(c.parts) == 0 && c.values == 0 && c.skip == 0 }

// take checks data up to the end of the batch, and returns the rest.
func (c *checker) take(data []byte) (rest []byte, err error) {
	for len(data) > 0 && err == nil && !c.finished() {
		switch {
		case c.skip > 0:
			n := min(c.skip, len(data))
			data, c.skip = data[n:], c.skip-n
		case c.values > 0 || c.parts[0].open:
			data, err = c.takeLine(data)
		default:
			data, err = c.takeExact(data)
		}
	}
	return data, err
}

func (c *checker) takeExact(data []byte) ([]byte, error) {
	n := min(len(data), c.parts[0].size-c.done)
	if !bytes.Equal(data[:n], c.want[:n]) {
		same := 0
		for data[same] == c.want[same] {
			same++
		}
		return nil, mismatch(data[same:], c.want[same:])
	}
	if c.want, c.done = c.want[n:], c.done+n; c.done == c.parts[0].size {
		c.parts, c.done = c.parts[1:], 0
	}
	return data[n:], nil
}

func mismatch(got, want []byte) error {
	return fmt.Errorf("the server sent %.100q where %.40q was due", got, want)
}

// takeLine takes the line that starts a value of an open reply.
func (c *checker) takeLine(data []byte) ([]byte, error) {
	end := 0
	for end < len(data) && data[end] != '\n' { // lines are too short for IndexByte to pay
		end++
	}
	if end == len(data) {
		c.line = append(c.line, data...)
		return nil, nil
	}
	line := data[:end+1]
	if len(c.line) > 0 {
		line, c.line = append(c.line, line...), c.line[:0]
	}
	null := len(line) > 1 && line[1] == '-' && line[0] != ':'
	if c.values == 0 {
		p := c.parts[0]
		if !bytes.HasPrefix(line, c.want[:p.size]) || (null && !p.nullable) {
			return nil, mismatch(line, c.want[:p.size])
		}
		c.want, c.parts, c.values = c.want[p.size:], c.parts[1:], 1
	}
	switch c.values--; {
	case null || line[0] == ':' || line[0] == '+':
	case line[0] == '$':
		c.skip = length(line) + len("\r\n")
	case line[0] == '*':
		c.values += length(line)
	default:
		return nil, fmt.Errorf("the server sent %.100q within a reply", line)
	}
	return data[end+1:], nil
}

func length(line []byte) (n int) {
	for i := 1; line[i]-'0' <= 9; i++ {
		n = n*10 + int(line[i]-'0')
	}
	return n
}
