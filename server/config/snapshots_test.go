package config

import (
	"strings"
	"testing"
)

func TestSaveLinesAddUp(t *testing.T) {
	const file = "save 1 1\nsave \"\"\nsave 900 1\r\nSAVE \"300 10\" 60 10000\n"
	for want, args := range map[string][]string{
		"3600 1 300 100 60 10000": nil,
		"900 1 300 10 60 10000":   {"-"},
		"5 6 7 8":                 {"-", "--save", "5", "6", "--save", "7 8"},
		"":                        {"-", "--save", ""},
	} {
		cfg, _, err := Load(args, strings.NewReader(file))
		if got := strings.Join(cfg.ruleWords(), " "); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", args, got, err, want)
		}
	}
}

func TestABareSaveLineEndsOnlyTheDefault(t *testing.T) {
	for file, want := range map[string]string{"save\n": "", "save 900 1\nsave \n": "900 1", "save\nsave 5 6\n": "5 6"} {
		cfg, _, err := Load([]string{"-"}, strings.NewReader(file))
		if err != nil {
			t.Fatalf("%q: %v", file, err)
		}
		if got := strings.Join(cfg.ruleWords(), " "); got != want {
			t.Errorf("%q: got %q, want %q", file, got, want)
		}
	}
}

func TestBadSnapshotSettingsAreRefused(t *testing.T) {
	for _, line := range []string{"save 1", "save 0 1", "save 1 -1", "save soon 1", "dbfilename ../dump.rdb", "shutdown-on-sigterm save nosave"} {
		if _, _, err := Load([]string{"-"}, strings.NewReader(line)); err == nil {
			t.Errorf("%s was accepted", line)
		}
	}
}
