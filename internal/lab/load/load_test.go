package load

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

func TestCountsAndChecksReplies(t *testing.T) {
	group := labtest.Start(t, lab.Spec{Servers: lab.Nodes(2, labtest.Valkey(t).Server)})
	ctx, server := t.Context(), group.Servers[0]
	addr := Server{Addr: server.Addr.String()}
	get, set := []Step{{"GET key:{key}", "${value}"}}, []Step{{"SET key:{key} {value}", "+OK"}}
	w := Workload{Steps: get, Connections: 3, Pipeline: 4, Keys: 500, ValueSize: 100}
	if _, err := Run(ctx, addr, w, 0); err == nil || !strings.Contains(err.Error(), "-1") {
		t.Fatalf("reading keys that do not exist: %v", err)
	}
	w.Steps = set
	if err := Fill(ctx, addr, w); err != nil {
		t.Fatal(err)
	}
	if n, _ := server.Do(ctx, "DBSIZE").Int(); n != w.Keys {
		t.Fatalf("Fill set %d keys", n)
	}
	publish := Workload{Steps: []Step{{"PUBLISH channel {value}", ":2"}}, Connections: 2, Pipeline: 4, Subscribers: 2}
	reads := w
	reads.Steps, w.Wait = get, 1
	for command, w := range map[string]Workload{"set": w, "get": reads, "publish": publish} {
		server.Do(ctx, "CONFIG", "RESETSTAT")
		res, err := Run(ctx, addr, w, 50*time.Millisecond)
		if err != nil {
			t.Fatal(err)
		}
		stats, _ := server.Do(ctx, "INFO", "commandstats").Text()
		for command, calls := range map[string]int{command: res.Ops, "wait": w.Wait * res.Ops / w.Pipeline} {
			counted := calls == 0 || strings.Contains(stats, fmt.Sprintf("cmdstat_%s:calls=%d,", command, calls))
			if !counted || res.P50 <= 0 || res.P99 < res.P50 {
				t.Fatalf("measured %+v, but the server says\n%s", res, stats)
			}
		}
	}
	server.Do(ctx, "COPY", "key:10000001", "key:10000000", "REPLACE")
	reads.Keys = 1
	if _, err := Run(ctx, addr, reads, 0); err == nil {
		t.Fatal("another key's value passed")
	}
}

func TestChecksRepliesInAnyPieces(t *testing.T) {
	for _, c := range []struct {
		want, got string
		passes    bool
	}{
		{"+OK :1 $ab", "+OK;:1;$2;ab;", true},
		{"+OK $ab", "+OK;$2;ac;", false},
		{": $ +OK", ":-12;$3;a\nb;+OK;", true},
		{":", "-ERR no;", false},
		{"$", "$-1;", false},
		{"$? $?", "$-1;$1;a;", true},
		{"*2 :1", "*2;*2;$1;a;$-1;:5;:1;", true},
		{"*2", "*20;", false},
		{"*", "*2;:1;-ERR no;", false},
		{"*", "*-1;", false},
	} {
		var s script
		for reply := range strings.FieldsSeq(c.want) {
			s.expect(reply)
		}
		got := []byte(strings.ReplaceAll(c.got, ";", "\r\n"))
		for size := 1; size <= len(got); size++ {
			var k checker
			k.expect(&s)
			var rest []byte
			var err error
			for piece := range slices.Chunk(got, size) {
				if rest, err = k.take(piece); err != nil || len(rest) > 0 {
					break
				}
			}
			if (err == nil) != c.passes || (c.passes && (!k.finished() || len(rest) > 0)) {
				t.Errorf("%q against %q in pieces of %d: %v, with %q left", c.got, c.want, size, err, rest)
			}
		}
	}
}
