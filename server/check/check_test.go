package check_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/check"
	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/disk/disktest"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/rdb"
)

func encode(lines ...string) string {
	var b []byte
	for _, line := range lines {
		b = resp.AppendCommand(b, strings.Fields(line)...)
	}
	return string(b)
}

func snapshot(t *testing.T) string {
	keys := keyspace.New()
	keys.DB(0).Set(keyspace.NewKey([]byte("k")), keyspace.Item{Type: keyspace.String, Value: []byte("value"), ExpireAt: 1})
	dump, err := rdb.NewDump(keys, rdb.Aux{ReplID: strings.Repeat("a", 40), ReplOffset: 7})
	if err != nil {
		t.Fatal(err)
	}
	var file []byte
	for done := false; !done; {
		file, done = dump.Step(file, 1<<10)
	}
	return string(file)
}

type files map[string]string

func (f files) store(t *testing.T) disk.FS {
	fsys := disktest.New("/d")
	for name, content := range f {
		if err := disk.WriteFile(fsys, "/d/"+name, []byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	return fsys
}

func run(t *testing.T, o check.Options, wantErr error, want ...string) {
	t.Helper()
	var out strings.Builder
	o.Out = &out
	if err := check.Run(o); !errors.Is(err, wantErr) {
		t.Fatalf("%s: got %v, want %v\n%s", o.Path, err, wantErr, &out)
	}
	for _, text := range want {
		if !strings.Contains(out.String(), text) {
			t.Fatalf("%s: the report lacks %q:\n%s", o.Path, text, &out)
		}
	}
}

func TestSingleFiles(t *testing.T) {
	sound := snapshot(t)
	fsys := files{
		"dump.rdb": sound, "flipped.rdb": strings.Replace(sound, "value", "vaLue", 1), "short.rdb": sound[:len(sound)-1], "empty.rdb": "",
		"old.aof": sound + encode("RPUSH list a"), "unknown.aof": encode("SET a 1", "NOSUCH"), "notes.txt": "hello",
		"x.3.incr.aof": encode("LSET absent 0 x"),
	}.store(t)
	at := func(name string) check.Options { return check.Options{FS: fsys, Path: "/d/" + name} }
	run(t, at("dump.rdb"), nil, "REDIS0011", "db0: 1 key (1 string), 1 with an expiry, 1 of them past it", "offset 7", "OK")
	run(t, at("old.aof"), nil, "1 command", "2 keys (1 string, 1 list)", "no position")
	run(t, at("x.3.incr.aof"), nil, "were not run")
	for name, cause := range map[string]string{
		"flipped.rdb": "checksum", "short.rdb": "unexpected EOF", "empty.rdb": "no data", "unknown.aof": `at byte 27: "NOSUCH"`, "notes.txt": "neither",
	} {
		o := at(name)
		o.Fix = true
		run(t, o, check.ErrUnsound, cause, "cannot mend")
	}
}

func TestFix(t *testing.T) {
	damaged := encode("SET a 1") + "garbage" + encode("SET b 1")
	fsys := files{
		"x.manifest":   "file x.1.base.rdb seq 1 type b\nfile x.1.incr.aof seq 1 type i\nfile x.2.incr.aof seq 2 type i\n",
		"x.1.base.rdb": snapshot(t), "x.1.incr.aof": damaged, "x.2.incr.aof": encode("SET c 1"), "x.1.incr.aof.bak": "earlier",
	}.store(t)
	for _, path := range []string{"/d", "/d/x.manifest", "/d/x.2.incr.aof"} {
		run(t, check.Options{FS: fsys, Path: path}, check.ErrUnsound, "DAMAGED: /d/x.1.incr.aof, at byte 27", "61 bytes", "1 later file")
	}
	fix := check.Options{FS: fsys, Path: "/d", Fix: true}
	lock, err := fsys.Lock("/d/x.lock")
	if err != nil {
		t.Fatal(err)
	}
	run(t, fix, disk.ErrLocked)
	lock.Close()
	run(t, fix, nil, "2 keys", "OK")
	for name, want := range (files{"x.1.incr.aof": encode("SET a 1"), "x.1.incr.aof.bak": "earlier", "x.1.incr.aof.bak2": damaged, "x.2.incr.aof.bak": encode("SET c 1")}) {
		if got, err := disk.ReadFile(fsys, "/d/"+name); string(got) != want {
			t.Errorf("%s has %q, %v", name, got, err)
		}
	}
}

func TestTornFile(t *testing.T) {
	o := check.Options{FS: files{"a.aof": encode("SET a 1", "MULTI", "SET b 1")}.store(t), Path: "/d/a.aof"}
	run(t, o, check.ErrUnsound, "1 key ", "TORN", "no EXEC")
	o.Fix = true
	run(t, o, nil, "Copied /d/a.aof to /d/a.aof.bak", "OK")
}
