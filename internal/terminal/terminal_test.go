package terminal

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
)

const unruly = "a\x1b[2J\n\u009b\u202e\x7f\U000e0041 é'$(b)\""

func TestEscape(t *testing.T) {
	if got, want := Escape(unruly), `a\u001b[2J\u000a\u009b\u202e\u007f\udb40\udc41 é'$(b)"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	line, _ := json.Marshal(unruly)
	var back string
	if err := json.Unmarshal([]byte(Escape(string(line))), &back); err != nil || back != unruly {
		t.Errorf("escaped JSON reads as %q, %v", back, err)
	}
}

func TestShellWord(t *testing.T) {
	for _, word := range []string{"cache", "", "[::1]:6379", "a'b", "$HOME", "*", "x;y", `\`} {
		out, err := exec.Command("sh", "-c", "printf '<%s>' "+ShellWord(word)).Output()
		if err != nil || string(out) != "<"+word+">" {
			t.Errorf("%q reaches a command as %s, %v", word, out, err)
		}
	}
}

func TestTableAlignsWhatIsSeen(t *testing.T) {
	rows := [][]Cell{{{Red, "缓存"}, {Plain, "x"}, {Plain, ""}}, {{Plain, "a"}, {Plain, ""}, {Plain, "\n"}}}
	want := " \x1b[1;31m缓存\x1b[0m  x\n a" + strings.Repeat(" ", 8) + `\u000a` + "\n"
	if got := Painter(true).Table(" ", rows); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
