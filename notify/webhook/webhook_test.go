package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/notify"
)

// world is some sentinels and their one receiver, on a bubble's clock.
type world struct {
	t       *testing.T
	members map[group.SentinelID]*member
	log     bytes.Buffer

	mu       sync.Mutex
	states   map[group.SentinelID]State
	cut      bool // the sentinels do not hear each other
	code     int
	delay    time.Duration
	attempts int
	got      []Message
}

type member struct {
	*world
	*Sender
	id   group.SentinelID
	stop func()
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, members: map[group.SentinelID]*member{}, states: map[group.SentinelID]State{}, code: http.StatusOK}
		log := zerolog.New(zerolog.SyncWriter(&w.log))
		for _, id := range []group.SentinelID{"a", "b", "c"} {
			m := &member{world: w, id: id}
			m.Sender = New([]*url.URL{{Scheme: "http", Host: "receiver.invalid"}}, m, log)
			m.client.Transport = w
			w.members[id] = m
		}
		for _, m := range w.members {
			var ctx context.Context
			ctx, m.stop = context.WithCancel(t.Context())
			go m.Run(ctx)
		}
		synctest.Wait()
		test(w)
	})
}

func (m *member) Self() Self {
	return Self{ID: m.id, Addr: group.Addr{Host: string(m.id), Port: 1}, Cluster: "k"}
}

func (m *member) Tell(state State) {
	m.with(func() { m.states[m.id] = state })
	for _, other := range m.members {
		if other != m {
			other.PeersChanged()
		}
	}
}

func (m *member) Peers() (peers map[group.SentinelID]State) {
	m.with(func() {
		if !m.cut {
			peers = maps.Clone(m.states)
			delete(peers, m.id)
		}
	})
	return peers
}

func (w *world) with(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) kill(id group.SentinelID) {
	w.members[id].stop()
	synctest.Wait()
	w.with(func() { delete(w.states, id) })
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	var m Message
	if err := json.NewDecoder(r.Body).Decode(&m); err != nil {
		return nil, err
	}
	var code int
	var delay time.Duration
	w.with(func() { code, delay, w.attempts = w.code, w.delay, w.attempts+1 })
	select {
	case <-time.After(delay):
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	if code == http.StatusOK {
		w.with(func() { w.got = append(w.got, m) })
	}
	return &http.Response{StatusCode: code, Body: http.NoBody}, nil
}

// see makes the named sentinels see an event. agreed is as in [notify.Origin].
func (w *world) see(who string, t notify.Type, text string, agreed uint64) {
	for _, id := range who {
		w.members[group.SentinelID(id)].Add(notify.Note{Type: string(t), Text: text, Gist: text, Origin: notify.Origin{Agreed: agreed}})
	}
}

// want lets time pass, and checks all that has been delivered, as "text@sentinel".
func (w *world) want(after time.Duration, want string) {
	w.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	var got []string
	for _, m := range w.got {
		got = append(got, m.Text+"@"+m.Sentinel.Host)
	}
	if strings.Join(got, " ") != want {
		w.t.Fatalf("delivered %v, want %s", got, want)
	}
}

func TestEachEventIsPostedOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.see("abc", notify.Failover, "f", 7)
		w.see("abc", notify.Leader, "unwanted", 7)
		w.want(0, "f@a")
		for range 2 {
			w.see("cba", notify.SDown, "down", 0)
			w.see("cba", notify.SDownCleared, "up", 0)
			time.Sleep(time.Second)
		}
		w.see("c", notify.Denied, "alone", 0)
		w.see("b", notify.SDown, "early", 0)
		time.Sleep(5 * time.Second)
		w.see("ac", notify.SDown, "early", 0)
		w.want(time.Hour, "f@a down@a up@a down@a up@a early@b alone@c")
		if len(w.states["a"][w.members["a"].hooks[0].key].Receipts) > 0 || w.log.Len() > 0 {
			w.t.Errorf("an hour on, the state is %v and the log %s", w.states, &w.log)
		}
	})
}

func TestAnEventOutlivesItsSender(t *testing.T) {
	inWorld(t, func(w *world) {
		w.delay = 5 * time.Second
		w.see("abc", notify.Failover, "f", 7)
		w.want(4*time.Second, "")
		w.kill("a")
		w.want(time.Hour, "f@b")
	})
}

func TestABacklogIsLeftToItsSender(t *testing.T) {
	inWorld(t, func(w *world) {
		w.delay = 50 * time.Millisecond
		var want []string
		for i := range 600 {
			w.see("abc", notify.Failover, fmt.Sprint(i), 7)
			want = append(want, fmt.Sprint(i, "@a"))
		}
		w.want(5*time.Minute, strings.Join(want, " "))
	})
}

func TestSentinelsOutOfTouchAgreeOnTheID(t *testing.T) {
	inWorld(t, func(w *world) {
		w.with(func() { w.cut = true })
		w.see("abc", notify.Failover, "f", 7)
		w.see("a", notify.SDown, "down", 0)
		w.see("b", notify.SDown, "down", 0)
		synctest.Wait()
		ids := map[string]int{}
		for _, m := range w.got {
			ids[m.ID]++
		}
		if got := slices.Sorted(maps.Values(ids)); !slices.Equal(got, []int{1, 1, 3}) {
			w.t.Errorf("the ids are %v", ids)
		}
		// Receipts for the repeats must not swallow the next time that it happens.
		w.with(func() { w.cut, w.got = false, nil })
		w.members["a"].Tell(w.states["a"])
		w.members["b"].Tell(w.states["b"])
		time.Sleep(time.Second)
		w.see("abc", notify.SDown, "down", 0)
		w.want(time.Minute, "down@a")
	})
}

func TestRetriesAreBounded(t *testing.T) {
	inWorld(t, func(w *world) {
		w.code = http.StatusServiceUnavailable
		w.see("abc", notify.Failover, "lost", 1)
		time.Sleep(maxAge + time.Minute)
		w.see("abc", notify.Failover, "late", 2)
		time.Sleep(3 * time.Minute)
		w.with(func() { w.code = http.StatusOK })
		time.Sleep(time.Hour)
		synctest.Wait()
		if len(w.got) != 1 || w.got[0].Text != "late" || w.attempts > 120 {
			w.t.Errorf("%d attempts delivered %v", w.attempts, w.got)
		}
		if log := w.log.String(); strings.Count(log, "cannot post") != 3 || strings.Count(log, "gave up") != 3 {
			w.t.Errorf("each sentinel should say each thing once:\n%s", log)
		}
		w.with(func() { w.code, w.attempts = http.StatusNotFound, 0 })
		w.see("abc", notify.Failover, "refused", 3)
		time.Sleep(time.Hour)
		if synctest.Wait(); w.attempts != 1 {
			w.t.Errorf("an event that is refused was tried %d times", w.attempts)
		}
	})
}

func TestAFullQueueKeepsFailovers(t *testing.T) {
	h, now := newHook(nil, &url.URL{}, zerolog.Nop()), time.Now()
	for i := range maxQueued + 1 {
		h.queue = append(h.queue, &job{Message: &Message{ID: fmt.Sprint(i)}, at: now})
	}
	h.queue[0].Type = status.TypeFailover
	if h.trim(now); len(h.queue) > maxQueued || h.queue[0].ID != "0" || h.queue[len(h.queue)-1].ID != fmt.Sprint(maxQueued) {
		t.Errorf("%d are left, from %s", len(h.queue), h.queue[0].ID)
	}
}

func TestPostKeepsSecrets(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch r.URL.Query().Get("do") {
		case "take":
			if body, _ := io.ReadAll(r.Body); password != "secret" || r.Header.Get("Idempotency-Key") != "1" || !json.Valid(body) {
				t.Errorf("got %v with %s", r.Header, body)
			}
		case "redirect":
			http.Redirect(w, r, "?do=take", http.StatusTemporaryRedirect)
		case "echo":
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				fmt.Fprintln(conn, r.URL)
				conn.Close()
			}
		default:
			http.Error(w, r.URL.String(), http.StatusInternalServerError)
		}
	}))
	defer receiver.Close()
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	closed.Close()
	open := receiver.Listener.Addr().String()
	for _, c := range []struct{ host, do, want string }{
		{open, "take", "true <nil>"},
		{open, "redirect", "true it answered 307 Temporary Redirect"},
		{open, "fail", "false it answered 500 Internal Server Error"},
		{open, "echo", "false the connection ended without a valid HTTP reply"},
		{closed.Addr().String(), "take", "false connect: connection refused"},
	} {
		to := &url.URL{Scheme: "http", User: url.UserPassword("u", "secret"), Host: c.host, Path: "/secret", RawQuery: "key=secret&do=" + c.do}
		if final, err := post(t.Context(), newClient(), to, &Message{ID: "1"}); fmt.Sprint(final, " ", err) != c.want {
			t.Errorf("%s: got %v %v, want %s", c.do, final, err, c.want)
		}
	}
}
