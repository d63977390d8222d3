package shard

import (
	"runtime"
	"strings"
	"testing"
)

const sound = `{"map":{"id":"m","serial":1,"shards":[{"name":"a","slots":"0-16383","leaving":true},{"name":"b","slots":""}],
"moves":[{"from":"a","to":"b","slots":"0","phase":"queued","tries":1}]},"groups":[{"master":{"addr":"h:1"}},{"master":{"addr":"h:2"}}]}`

func TestLayoutsThatNoLeaderSendsAreRefused(t *testing.T) {
	if _, err := ParseLayout([]byte(sound)); err != nil {
		t.Fatal(err)
	}
	for _, edit := range [][2]string{
		{`"tries":1`, `"tries":-1`}, {`"slots":""`, `"slots":"","leaving":true`}, {`"slots":""`, `"slots":"0"`}, {`0-16383`, `0-16382`},
		{`0-16383`, `0-16384`}, {`"to":"b"`, `"to":"c"`}, {`"to":"b"`, `"to":"a"`}, {`queued`, `copying`}, {`queued`, `other`},
		{`,{"master":{"addr":"h:2"}}`, ``}, {`"addr":"h:2"`, ``}, {`h:2`, `h\r\n+OK:2`}, {`"serial":1`, `"serial":0`},
	} {
		if _, err := ParseLayout([]byte(strings.Replace(sound, edit[0], edit[1], 1))); err == nil {
			t.Errorf("a layout with %s for %s was taken", edit[1], edit[0])
		}
	}
}

// A shard or a move takes 2 KB, however short its text.
func TestLongListIsRefusedBeforeItTakesMemory(t *testing.T) {
	data := []byte(`{"map":{"moves":[` + strings.Repeat("{},", 50_000) + `{}],"moves":[]}}`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := ParseLayout(data)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err == nil || used > 1<<20 {
		t.Errorf("it took %d bytes, and gave the error %v", used, err)
	}
}
