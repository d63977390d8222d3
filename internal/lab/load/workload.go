package load

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/internal/resp"
)

const (
	digits = 8
	// firstNumber gives every number as many digits, and none a leading zero.
	firstNumber = 10_000_000
	// MaxNumbers is how many keys, or members, can be numbered.
	MaxNumbers = 9 * firstNumber
)

// Step is one command and its reply. Both may hold placeholders. Numbers start
// at 10000000.
//
//	{key}     one of Keys, the same throughout a pass over the steps
//	{member}  one of Members, likewise
//	{value}   ValueSize bytes that start with {key}
//	{any}     one of Keys, drawn anew each time
//	{score}   one of Members, drawn anew each time
type Step struct {
	// Command is quoted as an inline request is.
	Command string
	// Reply is what must come back:
	//
	//	+OK  :1  $text   exactly that status, integer or string
	//	:  $  *          any integer, string or array, but no null
	//	*10              any array of that length
	//	$?               any string, or null
	//
	// An error never passes, not even inside an array.
	Reply string
}

// Workload describes the requests.
type Workload struct {
	Steps       []Step
	Connections int
	// Pipeline is the requests in a batch, rounded up to whole passes over the
	// steps. A connection has one batch in flight.
	Pipeline int
	// Keys and Members are how many numbers there are to draw from; 0 means 1.
	Keys, Members int
	ValueSize     int // 0 means 8, the least
	// Wait, if positive, ends each batch with "WAIT Wait 0", which must return
	// exactly that number. It does not count as an operation.
	Wait int
	// Subscribers is how many more connections listen to [Channel]. Each step must
	// then publish {value} there, with one key, and each of them must get it all.
	Subscribers int
}

// Channel is what subscribers listen to.
const Channel = "channel"

func (w Workload) checked() (Workload, error) {
	w.Keys, w.Members, w.ValueSize = cmp.Or(w.Keys, 1), cmp.Or(w.Members, 1), cmp.Or(w.ValueSize, digits)
	switch {
	case len(w.Steps) == 0:
		return w, errors.New("a workload needs a command")
	case w.Connections < 1 || w.Pipeline < 1:
		return w, errors.New("connections and pipeline depth must be at least 1")
	case min(w.Keys, w.Members) < 1 || max(w.Keys, w.Members) > MaxNumbers:
		return w, fmt.Errorf("the numbers of keys and members must be from 1 to %d", MaxNumbers)
	case w.ValueSize < digits:
		return w, fmt.Errorf("values must have at least %d bytes", digits)
	}
	return w, nil
}

// draw says which number goes in a place. Until the places are found, that many
// bytes of its value stand there.
type draw byte

const (
	drawKey draw = iota + 1
	drawMember
	drawAny
	drawScore
)

func (d draw) blank() string { return strings.Repeat(string(rune(d)), digits) }

// place is where a number goes.
type place struct {
	at   int32
	draw draw
}

// script is one pass over the steps: the bytes to send and to expect.
type script struct {
	request, reply             []byte
	requestPlaces, replyPlaces []place
	parts                      []part
}

func (w Workload) value() string { return drawKey.blank() + strings.Repeat("v", w.ValueSize-digits) }

func (w Workload) compile() (*script, error) {
	expand := strings.NewReplacer("{key}", drawKey.blank(), "{member}", drawMember.blank(),
		"{any}", drawAny.blank(), "{score}", drawScore.blank(), "{value}", w.value()).Replace
	s := new(script)
	for _, step := range w.Steps {
		args, err := resp.SplitArgs(nil, []byte(step.Command))
		if err != nil || len(args) == 0 || step.Reply == "" {
			return nil, fmt.Errorf("%q is not a command with its reply", step)
		}
		for i, arg := range args {
			args[i] = []byte(expand(string(arg)))
		}
		s.request = resp.AppendCommand(s.request, args...)
		s.expect(expand(step.Reply))
	}
	s.requestPlaces, s.replyPlaces = findPlaces(s.request), findPlaces(s.reply)
	return s, nil
}

func (s *script) expect(reply string) {
	p := part{open: true}
	switch {
	case reply == "$?":
		p.nullable, reply = true, "$"
	case len(reply) == 1:
	case reply[0] == '*':
		reply += "\r\n"
	case reply[0] == '$':
		p.open, reply = false, "$"+strconv.Itoa(len(reply)-1)+"\r\n"+reply[1:]+"\r\n"
	default:
		p.open, reply = false, reply+"\r\n"
	}
	p.size = len(reply)
	s.reply, s.parts = append(s.reply, reply...), appendPart(s.parts, p)
}

func findPlaces(text []byte) (places []place) {
	for i := 0; i < len(text); i++ {
		if d := draw(text[i]); d >= drawKey && d <= drawScore && bytes.HasPrefix(text[i:], []byte(d.blank())) {
			places = append(places, place{int32(i), d})
			i += digits - 1
		}
	}
	return places
}

// repeat returns the bytes of a batch. It has no places: those of s recur in it.
func (s *script) repeat(passes, wait int) *script {
	b := &script{request: bytes.Repeat(s.request, passes), reply: bytes.Repeat(s.reply, passes)}
	for range passes {
		for _, p := range s.parts {
			b.parts = appendPart(b.parts, p)
		}
	}
	if wait > 0 {
		b.request = resp.AppendCommand(b.request, "WAIT", strconv.Itoa(wait), "0")
		b.expect(":" + strconv.Itoa(wait))
	}
	return b
}
