package load

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

func TestCountsAndChecksReplies(t *testing.T) {
	group := labtest.Start(t, lab.Spec{Servers: lab.Nodes(2, labtest.Valkey(t).Server)})
	ctx, server := t.Context(), group.Servers[0]
	addr := server.Addr.String()
	w := Workload{Op: Get, Connections: 3, Pipeline: 4, Keys: 500, ValueSize: 100}
	if _, err := Run(ctx, addr, w, 0); err == nil || !strings.Contains(err.Error(), "-1") {
		t.Fatalf("reading keys that do not exist: %v", err)
	}
	if err := Fill(ctx, addr, w); err != nil {
		t.Fatal(err)
	}
	if n, _ := server.Do(ctx, "DBSIZE").Int(); n != w.Keys {
		t.Fatalf("Fill set %d keys", n)
	}
	for _, w.Op = range []Op{Set, Get} {
		w.Wait = 1
		server.Do(ctx, "CONFIG", "RESETSTAT")
		res, err := Run(ctx, addr, w, 50*time.Millisecond)
		if err != nil {
			t.Fatal(err)
		}
		stats, _ := server.Do(ctx, "INFO", "commandstats").Text()
		for command, calls := range map[string]int{strings.ToLower(string(w.Op)): res.Ops, "wait": res.Ops / w.Pipeline} {
			if !strings.Contains(stats, fmt.Sprintf("cmdstat_%s:calls=%d,", command, calls)) || res.P50 <= 0 || res.P99 < res.P50 {
				t.Fatalf("measured %+v, but the server says\n%s", res, stats)
			}
		}
	}
	server.Do(ctx, "COPY", "key:00000001", "key:00000000", "REPLACE")
	w.Keys = 1
	if _, err := Run(ctx, addr, w, 0); err == nil {
		t.Fatal("another key's value passed")
	}
}
