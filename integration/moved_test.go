package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
)

func TestMasterThatRestartsAtAnotherAddressRejoins(t *testing.T) {
	t.Parallel()
	spec := picket.spec(t)
	spec.Servers = append(spec.Servers, lab.Node{Command: spec.Servers[0].Command, Standalone: true})
	r := unstarted(t, spec)
	old, moved := r.Servers[0], r.Servers[3]
	r.up(r.Servers[:3]...)
	r.up(r.Sentinels...)
	w := r.written()
	nodeFile := func(p *lab.Process) string {
		return filepath.Join(p.Dir(), fmt.Sprintf("picket-node-%d.json", p.Addr.Port))
	}
	r.until("the master to store its set", func() error {
		text, err := os.ReadFile(nodeFile(old))
		if err == nil && !strings.Contains(string(text), r.Servers[1].Addr.String()) {
			err = fmt.Errorf("it has stored %s", text)
		}
		return err
	})
	master := r.crash()

	// The lab's addresses differ in their ports, which the node file is named for.
	must(t, os.Rename(nodeFile(old), nodeFile(moved)))
	r.up(moved)
	r.until("it to be in sync", func() error {
		if set := r.info(master).Picket.Set; !set.Has(r.info(moved).Run) {
			return fmt.Errorf("the set is %v", set)
		}
		return nil
	})
	if lost, err := w.Lost(r.ctx, moved); err != nil || len(lost) > 0 {
		t.Errorf("it lacks %d acknowledged writes: %v", len(lost), err)
	}
}
