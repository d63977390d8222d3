package pubsub

import (
	"bytes"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/resp"
)

type listener struct{ out resp.Writer }

func (l *listener) Output() *resp.Writer { return &l.out }
func (l *listener) Deliver(m Message)    { m.Write(&l.out) }

func (l *listener) heard() string {
	defer func() { l.out.Buf = nil }()
	return strings.Join(strings.Fields(string(l.out.Buf)), " ")
}

func TestHub(t *testing.T) {
	var hub Hub[*listener]
	run := func(l *listener, line string) string {
		args := bytes.Fields([]byte(line))
		for _, spec := range hub.Commands() {
			if spec.Name == string(args[0]) {
				spec.Handler(l, args)
			}
		}
		return l.heard()
	}
	a, b := new(listener), &listener{resp.Writer{RESP3: true}}
	run(a, "subscribe news news other")
	run(b, "psubscribe n* x*")

	if n := hub.Publish([]byte("news"), []byte("hi")); n != 2 {
		t.Errorf("published to %d subscriptions", n)
	}
	for _, c := range [][2]string{
		{a.heard(), "*3 $7 message $4 news $2 hi"},
		{b.heard(), ">4 $8 pmessage $2 n* $4 news $2 hi"},
		{run(a, "punsubscribe"), "*3 $12 punsubscribe $-1 :2"},
		{run(a, "unsubscribe"), "*3 $11 unsubscribe $4 news :1 *3 $11 unsubscribe $5 other :0"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
	hub.Drop(b)
	if channels, patterns := hub.Size(); channels+patterns != 0 || hub.Subscribed(a) || hub.Subscribed(b) {
		t.Errorf("%d channels and %d patterns are left", channels, patterns)
	}
}

func TestThoseWhoStayStillHear(t *testing.T) {
	var hub Hub[*listener]
	all := []*listener{{}, {}, {}, {}, {}}
	for _, l := range all {
		hub.channels.add(l, "news")
	}
	left := map[int]bool{}
	for _, leaving := range []int{1, 4, 4, 0, 2, 3} {
		hub.channels.remove(all[leaving], "news")
		left[leaving] = true
		if n := hub.Publish([]byte("news"), nil); n != len(all)-len(left) {
			t.Errorf("%d hear it after %v have left", n, left)
		}
		for i, l := range all {
			if heard := l.heard(); (heard == "") != left[i] {
				t.Errorf("listener %d heard %q after %v have left", i, heard, left)
			}
		}
	}
}
