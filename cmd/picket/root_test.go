package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestHelpShowsSwitchesPlainly(t *testing.T) {
	var out strings.Builder
	root := newRootCommand()
	root.SetOut(&out)
	root.SetArgs([]string{"status", "--help"})
	if err := root.Execute(); err != nil || !regexp.MustCompile(`--json +print JSON, on one line\n`).MatchString(out.String()) {
		t.Errorf("got %v and\n%s", err, &out)
	}
}
