package logging

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func open(t *testing.T, opts Options) (*Log, *strings.Builder) {
	t.Helper()
	out := new(strings.Builder)
	log, err := Open(opts, out)
	if err != nil {
		t.Fatal(err)
	}
	return log, out
}

func TestSetLevelReachesChildren(t *testing.T) {
	log, out := open(t, Options{})
	child := log.With().Str("part", "x").Logger()
	for level, want := range map[Level]int{Debug: 4, Verbose: 3, Notice: 2, Warning: 1, Nothing: 0} {
		out.Reset()
		log.SetLevel(level)
		child.Trace().Msg("m")
		child.Debug().Msg("m")
		child.Info().Msg("m")
		child.Warn().Msg("m")
		if got := strings.Count(out.String(), "\n"); got != want {
			t.Errorf("%s: %d lines, want %d", level, got, want)
		}
	}
}

func TestTextCannotBeForged(t *testing.T) {
	log, out := open(t, Options{})
	log.Info().Str("name", "a\nb\x1b[2J").Msg("c\nd\x1b[2J")
	log.Info().Str("name", "\u202e").Msg("\u202e")
	if got := out.String(); strings.Count(got, "\n") != 2 || strings.ContainsAny(got, "\x1b\u202e") {
		t.Errorf("got %q", got)
	}
}

func TestJSON(t *testing.T) {
	log, out := open(t, Options{Format: JSON})
	log.Warn().Msg("hello")
	var entry struct {
		Level, Message string
		Time           time.Time
	}
	if err := json.Unmarshal([]byte(out.String()), &entry); err != nil || entry.Level != "warn" || entry.Message != "hello" || entry.Time.IsZero() {
		t.Errorf("got %s, %v", out, err)
	}
}

func TestFileFollowsRotation(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	log, _ := open(t, Options{File: path})
	log.Info().Msg("before")
	if err := os.Rename(path, path+".1"); err != nil {
		t.Fatal(err)
	}
	log.Info().Msg("after")
	if text, _ := os.ReadFile(path); !strings.HasSuffix(string(text), " INF after\n") || strings.Contains(string(text), "before") {
		t.Errorf("the new file holds %q", text)
	}
	if _, err := Open(Options{File: filepath.Join(path, "below")}, nil); err == nil {
		t.Error("a file that cannot be written was accepted")
	}
}

func TestTextLayout(t *testing.T) {
	log, out := open(t, Options{})
	log.Warn().Str("z", "plain").Str("b", `two "words"`).Int("a", -1).Strs("list", []string{"x"}).Bool("ok", true).
		Dur("took", time.Second).Err(os.ErrClosed).Msg("it happened")
	const want = `WRN it happened error="file already closed" a=-1 b="two \"words\"" list=["x"] ok=true took=1s z=plain` + "\n"
	stamp, rest, _ := strings.Cut(out.String(), " ")
	if _, err := time.Parse(time.RFC3339, stamp); err != nil || rest != want {
		t.Errorf("got %q", out)
	}
}
