package routed

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/resp"
)

// script stands in for a cluster in which a:1 claims every slot.
type script struct {
	// replies has the answer to "address COMMAND". Without one, the node hangs up.
	replies map[string]string
	mu      sync.Mutex
	heard   []string
}

func (s *script) dial(_ context.Context, _, addr string) (net.Conn, error) {
	if addr == "down:1" {
		return nil, errors.New("refused")
	}
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		for reader := resp.NewReader(far, readBuffer); ; {
			args, err := reader.ReadCommand()
			if err != nil {
				return
			}
			reply := "*1\r\n*3\r\n:0\r\n:16383\r\n*2\r\n+a\r\n:1"
			if request := addr + " " + string(args[0]); string(args[0]) != "CLUSTER" {
				s.mu.Lock()
				s.heard, reply = append(s.heard, request), s.replies[request]
				s.mu.Unlock()
			}
			if reply == "" {
				return
			}
			_, _ = far.Write([]byte(reply + "\r\n"))
		}
	}()
	return near, nil
}

func TestWhatIsSentAgain(t *testing.T) {
	moved := map[string]string{"a:1 SET": "-MOVED 7 b:1", "b:1 SET": "+OK"}
	for name, tc := range map[string]struct {
		replies map[string]string
		stale   time.Duration
		// heard is what the nodes get from two requests, and problem is in the error of each.
		heard, problem string
	}{
		"MOVED is remembered":       {replies: moved, heard: "a:1 SET,b:1 SET,b:1 SET"},
		"but not by a stale client": {replies: moved, stale: time.Hour, heard: "a:1 SET,b:1 SET,a:1 SET,b:1 SET"},
		"ASK is not": {
			replies: map[string]string{"a:1 SET": "-ASK 7 b:1", "b:1 ASKING": "+OK", "b:1 SET": "+OK"},
			heard:   "a:1 SET,b:1 ASKING,b:1 SET,a:1 SET,b:1 ASKING,b:1 SET",
		},
		"no reply, no repeat": {heard: "a:1 SET,a:1 SET", problem: "EOF"},
		"a refusal":           {replies: map[string]string{"a:1 SET": "-CLUSTERDOWN for now"}, heard: "a:1 SET,a:1 SET", problem: "CLUSTERDOWN"},
		"a node that is down": {replies: map[string]string{"a:1 SET": "-MOVED 7 down:1"}, heard: "a:1 SET,a:1 SET", problem: ErrNotSent.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			s := &script{replies: tc.replies}
			c := New(Options{Seeds: []string{"seed:1"}, Dial: s.dial, DialTimeout: time.Minute, Timeout: time.Minute, Stale: tc.stale})
			defer c.Close()
			for range 2 {
				_, err := c.Do(t.Context(), 7, []string{"SET", "k", "v"})
				if (err == nil) != (tc.problem == "") || err != nil && !strings.Contains(err.Error(), tc.problem) {
					t.Errorf("error %v, want %q", err, tc.problem)
				}
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			if !slices.Equal(s.heard, strings.Split(tc.heard, ",")) {
				t.Errorf("the nodes heard %q, want %s", s.heard, tc.heard)
			}
		})
	}
}

func TestTagsAreEvenlySpaced(t *testing.T) {
	for i, tag := range Tags(4) {
		if got, want := int(SlotOf("key:"+tag+":1")), 2048+4096*i; got != want {
			t.Errorf("%s is in slot %d, want %d", tag, got, want)
		}
	}
}
