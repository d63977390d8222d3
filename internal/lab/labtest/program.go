package labtest

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// Program returns the path of the first of names that is on PATH, or else calls
// [Skip].
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Skip(t, fmt.Errorf("%s not found on PATH", strings.Join(names, " or ")))
	return ""
}

// Background runs a program until the test ends. A test that fails shows its output.
func Background(t testing.TB, program string, args ...string) {
	t.Helper()
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cmd.Wait(); t.Failed() {
			t.Logf("--- %s (%v)\n%s", program, err, &output)
		}
	})
}
