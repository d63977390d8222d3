package web

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/internal/tlsconf/tlstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// guarded returns a site with a page that shows what the command "show" does.
func guarded(t *testing.T, cfg *conf.Common, public bool, userRules ...string) *Site {
	table := command.NewTable(func(command.Builtin) int { return 1 }, []command.Spec[int]{{Name: "show", Arity: 1, Handler: 1, Summary: "Show."}})
	users, err := acl.New(acl.Describe(table), cfg)
	must(t, err)
	for _, rules := range userRules {
		words := strings.Fields(rules)
		must(t, users.Set(words[0], words[1:]))
	}
	call := [][]byte{[]byte("show")}
	spec, err := table.Resolve(call)
	must(t, err)
	gate := func(_ context.Context, v Visitor) error {
		return v.Admit(users, Rule{Command: spec.ID, Call: call, Protected: cfg.ProtectedMode, Public: public})
	}
	site := new(Site)
	site.Check("/check", func(context.Context) error { return nil })
	site.Page("/page", gate, JSON(func(context.Context) (string, error) { return "shown", nil }))
	return site
}

func TestWhoSeesAPage(t *testing.T) {
	const here, there = "127.0.0.1:1", "192.0.2.1:1"
	for name, c := range map[string]struct {
		password, user, login, from, host string
		unprotected, public               bool
		want                              int
	}{
		"loopback":                     {from: here, want: 200},
		"stranger":                     {from: there, want: 403},
		"stranger with a made-up word": {from: there, login: "default:x", want: 403},
		"stranger, public command":     {from: there, public: true, want: 200},
		"stranger, unprotected":        {from: there, unprotected: true, want: 200},
		"no login":                     {from: here, password: "pw", public: true, want: 401},
		"wrong password":               {from: here, password: "pw", login: "default:x", want: 401},
		"right password":               {from: there, password: "pw", login: ":pw", host: "a.example", want: 200},
		"user with the command":        {from: there, password: "pw", user: "u on >p +show", login: "u:p", want: 200},
		"user without it":              {from: there, password: "pw", user: "u on >p", login: "u:p", want: 403},
		"default user without it":      {from: here, user: "default -show", want: 401},
		"domain name":                  {from: here, public: true, host: "a.example:80", want: 403},
		"domain name, unprotected":     {from: here, unprotected: true, host: "a.example", want: 200},
		"IPv6 address":                 {from: "[::1]:1", host: "[::ffff:127.0.0.1]:80", want: 200},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := conf.DefaultCommon(0)
			cfg.RequirePass, cfg.ProtectedMode = c.password, !c.unprotected
			site := guarded(t, &cfg, c.public, strings.FieldsFunc(c.user, func(r rune) bool { return r == '\n' })...)
			for path, want := range map[string]int{"/page": c.want, "/check": 200} {
				r, w := httptest.NewRequest("GET", path, nil), httptest.NewRecorder()
				r.RemoteAddr, r.Host = c.from, c.host
				if user, password, ok := strings.Cut(c.login, ":"); ok {
					r.SetBasicAuth(user, password)
				}
				site.ServeHTTP(w, r)
				if w.Code != want || want != 200 && strings.Contains(w.Body.String(), "shown") {
					t.Errorf("%s gave %d, want %d: %s", path, w.Code, want, w.Body)
				}
			}
		})
	}
}

// serve returns the address at which cfg's port serves.
func serve(t *testing.T, cfg conf.Common) string {
	cfg.HTTP.Listen = "127.0.0.1:0"
	must(t, cfg.OpenTLS(zerolog.Nop()))
	port, err := Listen(&cfg, zerolog.Nop())
	must(t, err)
	t.Cleanup(port.Serve(guarded(t, &cfg, false)))
	return port.listener.Addr().String()
}

// statusLine returns the first line of the answer to a raw request, if any.
func statusLine(conn net.Conn, request string) string {
	defer conn.Close()
	_, _ = io.WriteString(conn, request+" HTTP/1.0\r\n\r\n") // the answer shows a failure
	answer, _ := io.ReadAll(conn)
	line, _, _ := strings.Cut(string(answer), "\r\n")
	return line
}

func dial(t *testing.T, addr string) net.Conn {
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestPortOnlyReadsAndIsBounded(t *testing.T) {
	addr := serve(t, conf.DefaultCommon(0))
	first := dial(t, addr)
	for range maxConns {
		dial(t, addr)
	}
	for request, want := range map[string]string{
		"GET /check": "200", "HEAD /page": "200", "POST /page": "405", "DELETE /check": "405", "GET /debug/pprof/": "404",
		"GET /" + strings.Repeat("x", 2*maxHeader): "431",
	} {
		if got := statusLine(dial(t, addr), request); !strings.Contains(got, want) {
			t.Errorf("%.20s gave %q, want %s", request, got, want)
		}
	}
	must(t, first.SetReadDeadline(time.Now().Add(readTimeout/2)))
	if _, err := first.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the oldest silent connection did not give way")
	}
}

func TestPortFollowsTLS(t *testing.T) {
	ca := tlstest.NewAuthority(t, "ca")
	id := ca.Issue("node")
	cfg := conf.DefaultCommon(0)
	cfg.TLS.Port, cfg.TLS.CertFile, cfg.TLS.KeyFile, cfg.TLS.CAFile = 1, id.CertFile, id.KeyFile, ca.File
	addr := serve(t, cfg)
	pair, err := tls.LoadX509KeyPair(id.CertFile, id.KeyFile)
	must(t, err)
	secure := func(certificates ...tls.Certificate) net.Conn {
		return tls.Client(dial(t, addr), &tls.Config{InsecureSkipVerify: true, Certificates: certificates})
	}
	if got := statusLine(secure(pair), "GET /page"); !strings.Contains(got, "200") {
		t.Errorf("with a certificate: %q", got)
	}
	for name, conn := range map[string]net.Conn{"in the clear": dial(t, addr), "without a certificate": secure()} {
		if got := statusLine(conn, "GET /page"); strings.Contains(got, "200") {
			t.Errorf("%s: %q", name, got)
		}
	}
	cfg.HTTP.TLS = false
	if got := statusLine(dial(t, serve(t, cfg)), "GET /page"); !strings.Contains(got, "200") {
		t.Errorf("with http-tls no: %q", got)
	}
}

func TestCostlyDocumentIsShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const cost = 10 * time.Millisecond
		var made atomic.Int64
		page := JSON(func(context.Context) (int64, error) {
			time.Sleep(cost)
			return made.Add(1), nil
		})
		get := func() { page.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)) }
		for range 50 {
			go get()
		}
		if time.Sleep(cost + restFactor*cost); made.Load() != 1 {
			t.Fatalf("it was made %d times for one crowd", made.Load())
		}
		if get(); made.Load() != 2 {
			t.Fatal("it was not made anew after its rest")
		}
	})
}

func TestLabelsStayText(t *testing.T) {
	metrics := []Metric[string]{{Name: "a_total", Help: "A.", Labels: []string{"name"}, Read: func(name string, add Sample) { add(1, name) }}}
	w := httptest.NewRecorder()
	Metrics(metrics, func(context.Context) (string, error) { return "\"} 2\nb\\\xff", nil }).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	if want := "# TYPE a_total counter\n" + `a_total{name="\"} 2\nb\\` + "\uFFFD\"} 1\n"; !strings.Contains(w.Body.String(), want) {
		t.Errorf("want %q in:\n%.500s", want, w.Body)
	}
}
