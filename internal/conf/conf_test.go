package conf

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

// sample is the configuration of an imaginary program.
type sample struct {
	Common
	Backlog  int64
	Priority int
	Tags     []string
}

func newSample() *sample { return &sample{Common: DefaultCommon(6379), Priority: 100} }

func (s *sample) table() Table {
	return append(Table{
		{Name: "repl-backlog-size", Value: Memory(&s.Backlog, 0, 1<<40)},
		{Name: "replica-priority", Alias: "slave-priority", Value: Int(&s.Priority, 0, 1000)},
		{Name: "add tag", Each: func(l Line) error {
			s.Tags = append(s.Tags, l.Args...)
			return nil
		}},
	}, s.Table()...)
}

func load(stdin string, args ...string) (*sample, Unused, error) {
	src, err := Read(args, strings.NewReader(stdin))
	if err != nil {
		return nil, nil, err
	}
	s := newSample()
	unused, err := s.table().Apply(src)
	if err == nil {
		err = s.Check(src)
	}
	return s, unused, err
}

func mustLoad(t *testing.T, stdin string, args ...string) *sample {
	t.Helper()
	s, _, err := load(stdin, args...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// inFiles changes to a new directory that holds the files.
func inFiles(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o640)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = "port 7000\nrequirepass \"é b\"\nadd tag Eu.Main\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain":    plain,
		"CRLF":     strings.ReplaceAll(plain, "\n", "\r\n"),
		"BOM":      "\ufeff" + plain,
		"UTF-16":   utf16,
		"untidy":   "  # it's a comment\n\n\tPORT\t7000  \nRequirePass 'é b'\nADD Tag \"Eu.Main\"",
		"repeated": "port 1\nrequirepass old\n" + plain,
		"escaped":  "port \"7000\"\nrequirepass \"\\xc3\\xa9 b\"\nadd tag Eu.Main\n",
	} {
		s := mustLoad(t, text, "-")
		if s.Port != 7000 || s.RequirePass != "é b" || !slices.Equal(s.Tags, []string{"Eu.Main"}) {
			t.Errorf("%s: got port %d, password %q, tags %q", name, s.Port, s.RequirePass, s.Tags)
		}
	}
	if s := mustLoad(t, "requirepass caf\xe9", "-"); s.RequirePass != "caf\xe9" {
		t.Errorf("a password that is not UTF-8 became %q", s.RequirePass)
	}
}

func TestIncludes(t *testing.T) {
	inFiles(t, map[string]string{
		"main.conf":       "add tag first\ninclude d/*.conf\ninclude none/*.conf\ndir d\ninclude deep/c.conf\nadd tag last",
		"d/b.conf":        "add tag b",
		"d/a.conf":        "add tag a",
		"d/.#a.conf":      "an editor's lock",
		"d/deep/c.conf":   "add tag c",
		"loop.conf":       "include loop-again.conf",
		"loop-again.conf": "\ninclude loop.conf",
		"outer.conf":      "include bad.conf",
		"bad.conf":        "\n\nport x",
	})
	if got := mustLoad(t, "", "main.conf").Tags; !slices.Equal(got, []string{"first", "a", "b", "c", "last"}) {
		t.Errorf("lines came in the order %q", got)
	}
	for file, want := range map[string]string{
		"loop.conf":  "loop-again.conf:2: include: loop.conf includes itself",
		"outer.conf": "bad.conf:3: port: argument couldn't be parsed into an integer",
	} {
		if _, _, err := load("", file); fmt.Sprint(err) != want {
			t.Errorf("%s: got %v, want %s", file, err, want)
		}
	}
}

func TestIncludesThatMultiplyAreCutOff(t *testing.T) {
	files := map[string]string{"10": ""}
	for i := range 10 {
		files[fmt.Sprint(i)] = strings.Repeat(fmt.Sprintf("include %d\n", i+1), 10)
	}
	inFiles(t, files)
	if _, _, err := load("", "0"); !strings.Contains(fmt.Sprint(err), "more than 10000 files") {
		t.Errorf("got %v", err)
	}
}

func TestErrorsNameTheLineAndHideSecrets(t *testing.T) {
	for line, want := range map[string]string{
		"prot 1":                          `unknown directive "prot"`,
		"add tga x":                       `unknown directive "add tga"`,
		"requirepass=hunter2":             `unknown directive "requirepass..."`,
		"requirepas hunter2":              `unknown directive "requirepas"`,
		`requirepass "hunter2`:            "unbalanced quotes",
		"requirepass hunter2 more":        "requirepass: wrong number of arguments",
		"port 1 # one":                    "a comment needs a line of its own",
		"bind 127.0.0.1 # here":           "a comment needs a line of its own",
		"port 65536":                      "between 0 and 65535",
		"daemonize true":                  "'yes' or 'no'",
		"loglevel loud":                   "debug, verbose, notice, warning, nothing",
		"repl-backlog-size 1tb":           "must be a memory value",
		"repl-backlog-size 99999999999gb": "must be a memory value",
		"dir /no/such/place":              "no such file",
		"include /no/such/file":           "no such file",
		"p\x00o\x00r\x00t":                "NUL byte",
		"# old Mac\rrequirepass hunter2":  "bare CR",
	} {
		_, _, err := load("port 1\n"+line, "-")
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "standard input:2: ") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestUnusedAreListedOnce(t *testing.T) {
	_, unused, err := load("hz 10\ntls-cluster no\nHZ 20\nport 1", "-")
	if err != nil || !slices.Equal(unused, Unused{"hz", "tls-cluster"}) {
		t.Errorf("got %q, %v", unused, err)
	}
}

func TestCommandLine(t *testing.T) {
	for _, test := range []struct {
		args []string
		want string
	}{
		{[]string{"--port", "1", "--BIND", "a", "-b"}, `port["1"] bind["a" "-b"]`},
		{[]string{"--requirepass", "--odd", "--port", "1"}, `requirepass["--odd"] port["1"]`},
		{[]string{"--requirepass", `a "b`}, `requirepass["a \"b"]`},
		{[]string{"--port 1", "--requirepass=a=b c"}, `port["1"] requirepass["a=b c"]`},
		{[]string{"--save", "--sentinel", "--port", "1", "--sentinel"}, `save[""] port["1"]`},
		{[]string{"--sentinel", "myid", "x", "-"}, `sentinel["myid" "x"]`},
	} {
		src, err := Read(test.args, strings.NewReader(""))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, l := range src.Flags {
			got = append(got, fmt.Sprintf("%s%q", l.Name, l.Args))
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%q: got %s, want %s", test.args, got, test.want)
		}
	}
	if _, _, err := load("", "-p", "1"); !strings.Contains(fmt.Sprint(err), "want [FILE] [--directive") {
		t.Errorf("got %v", err)
	}
}

func TestFlagsOverrideEnvironmentOverridesFile(t *testing.T) {
	t.Setenv("PICKET_PORT", "tcp://10.0.0.1:6379")
	t.Setenv("PICKET_SENTINEL_PORT", "tcp://10.0.0.1:26379")
	t.Setenv("PICKET_CONF_PORT", "2")
	t.Setenv("PICKET_CONF_SLAVE_PRIORITY", "2")
	t.Setenv("PICKET_CONF_REQUIREPASS", `"a b`)
	t.Setenv("PICKET_CONF_BIND", "a b")
	t.Setenv("PICKET_CONF_ADD_TAG", "Env 'x y'")
	t.Setenv("PICKET_CONF_MAXCLIENTS", "")
	s := mustLoad(t, "port 1\nreplica-priority 1\nmaxclients 1\nadd tag file", "--port", "3", "--add", "tag", "flag", "-")
	got := fmt.Sprintf("%d %d %d %s %q %q", s.Port, s.Priority, s.MaxClients, s.RequirePass, s.Bind, s.Tags)
	if want := `3 2 1 "a b ["a" "b"] ["file" "Env" "x y" "flag"]`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	t.Setenv("PICKET_CONF_REQUIREPAS", "hunter2")
	if _, _, err := load(""); fmt.Sprint(err) != "$PICKET_CONF_REQUIREPAS: unknown directive" {
		t.Errorf("got %v", err)
	}
}

func TestGetAndSet(t *testing.T) {
	s := newSample()
	table := s.table()
	for _, p := range []Pair{{"Repl-Backlog-Size", "2MB"}, {"slave-priority", "7"}, {"timeout", "3"}, {"hz", "50"}} {
		if err := table.Set(p.Name, p.Value); err != nil {
			t.Errorf("%v: %v", p, err)
		}
	}
	for name, want := range map[string]error{"port": ErrFixed, "user": ErrUnknown, "": ErrUnknown, "replica-priority": errInt} {
		if err := table.Set(name, "x"); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", name, err, want)
		}
	}
	got := table.Get(func(name string) bool { return strings.HasPrefix(name, "repl") || name == "slave-priority" })
	want := []Pair{{"repl-backlog-size", "2097152"}, {"replica-priority", "7"}, {"slave-priority", "7"}}
	if !slices.Equal(got, want) || s.Timeout != 3*time.Second {
		t.Errorf("got %v and a timeout of %v", got, s.Timeout)
	}
}

func TestRewrite(t *testing.T) {
	inFiles(t, map[string]string{
		"real.conf": "# Mine.\nPORT 7000\nslave-priority 1\nmaxclients 5\n# Again.\nreplica-priority 2\nhz 20\nadd tag x\ninclude more.conf\n" +
			"requirepass old\nuser default on >old ~* +@all",
		"more.conf": "maxclients 6\n",
	})
	if err := os.Symlink("real.conf", "link.conf"); err != nil {
		t.Fatal(err)
	}
	s := mustLoad(t, "", "link.conf")
	s.Priority, s.MaxClients, s.Backlog, s.RequirePass = 9, 10_000, 1024, "a\nport 1"
	const want = "# Mine.\nPORT 7000\nreplica-priority 9\n# Again.\nhz 20\nadd tag x\ninclude more.conf\n" +
		`requirepass "a\nport 1"` + "\n\n" + rewriteMark + "\nrepl-backlog-size 1024\nmaxclients 10000\n"
	for range 2 {
		s.ACL.Users = nil
		if err := s.table().Rewrite("link.conf", newSample().table()); err != nil {
			t.Fatal(err)
		}
		if text, _ := os.ReadFile("real.conf"); string(text) != want {
			t.Fatalf("got\n%s\nwant\n%s", text, want)
		}
	}
	if info, err := os.Stat("real.conf"); err != nil || info.Mode().Perm() != 0o640 {
		t.Errorf("the mode is lost: %v, %v", info, err)
	}
	if again := mustLoad(t, "", "link.conf"); !reflect.DeepEqual(again, s) {
		t.Errorf("read back %+v, want %+v", again, s)
	}
}

// FuzzLoad checks that any text gives either a placed error, or settings that
// survive being written out and read again.
func FuzzLoad(f *testing.F) {
	f.Add("port 1\r\nbind 'a b' -c\nrequirepass \"\\x00\\\"\"\n# x")
	f.Add("\xff\xfep\x00")
	f.Add("bind \"'a b'\"\nuser default on nopass ~* +@all\nadd tag\nrepl-backlog-size 1gb")
	f.Fuzz(func(t *testing.T, text string) {
		// Keep away from the machine's own files.
		p := new(parser)
		if decoded, _ := p.decode("", strings.NewReader(text)); strings.Contains(strings.ToLower(decoded), "clude") {
			t.Skip()
		}
		s, _, err := load(text, "-")
		if err != nil {
			if e, ok := errors.AsType[*Error](err); !ok || e.Pos.Line < 1 {
				t.Fatalf("an error without a line: %v", err)
			}
			return
		}
		var written strings.Builder
		for _, d := range s.table() {
			if d.isSetting() {
				written.WriteString(d.line())
			}
		}
		all := func(string) bool { return true }
		if again := mustLoad(t, written.String(), "-"); !slices.Equal(again.table().Get(all), s.table().Get(all)) {
			t.Fatalf("%q was read back as %+v", written.String(), again)
		}
	})
}
