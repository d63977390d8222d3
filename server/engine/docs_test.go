package engine

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the list in docs/commands.md")

func TestCommandListIsCurrent(t *testing.T) {
	const (
		path   = "../../docs/commands.md"
		marker = "<!-- What follows is written by: go test ./server/engine -run CommandList -update -->\n"
	)
	rows := map[string]string{}
	for _, s := range newClusterEngine(t).table.All() {
		if s.Name != "help" && (len(s.Subcommands) == 0 || s.Handler != nil && s.Arity == -1) {
			rows[s.Group()] += fmt.Sprintf("| `%s` | %s |\n", strings.ToUpper(strings.Replace(s.FullName, "|", " ", 1)), s.Summary)
		}
	}
	list := marker
	for _, group := range slices.Sorted(maps.Keys(rows)) {
		list += "\n## " + group + "\n\n| Command | Purpose |\n|---|---|\n" + rows[group]
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	head, _, _ := strings.Cut(string(page), marker)
	if *update {
		err = os.WriteFile(path, []byte(head+list), 0o644)
	} else if string(page) != head+list {
		t.Errorf("%s is out of date: run this test with -update", path)
	}
	if err != nil {
		t.Fatal(err)
	}
}
