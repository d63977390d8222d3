package failover

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the scenarios' outcomes")

// TestScenarios plays each file in testdata. A paragraph is a few commands, a
// line "--", and what the leader then does until it has nothing left to do.
// The commands are those of stage.command.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(want))
			if *update {
				if err := os.WriteFile(file, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if got != string(want) {
				t.Errorf("the outcome differs; run with -update and read the diff:\n%s", got)
			}
		})
	}
}

func play(t *testing.T, scenario string) string {
	var s *stage
	var paragraphs []string
	for paragraph := range strings.SplitSeq(strings.TrimSpace(scenario), "\n\n") {
		script, _, _ := strings.Cut(paragraph, "\n--")
		for line := range strings.SplitSeq(script, "\n") {
			words := strings.Fields(line)
			switch words[0] {
			case "#":
			case "group":
				s = newStage(t, words[1:])
			default:
				s.command(words[0], words[1:])
			}
		}
		s.run()
		paragraphs = append(paragraphs, fmt.Sprintf("%s\n--\n%s", script, s.transcript.String()))
		s.transcript.Reset()
	}
	return strings.Join(paragraphs, "\n")
}
