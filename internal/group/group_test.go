package group

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestAddr(t *testing.T) {
	for _, text := range []string{"10.0.0.1:6379", "[::1]:1", "Redis-0.cache.svc:65535"} {
		if a, err := ParseAddr(text); err != nil || a.String() != text {
			t.Errorf("ParseAddr(%q) = %v, %v", text, a, err)
		}
	}
	for _, text := range []string{"", "host", ":1", "host:0", "host:65536", "a b:1", "a\r\nb:1", "a,b:1"} {
		if a, err := ParseAddr(text); err == nil {
			t.Errorf("ParseAddr(%q) = %v, want an error", text, a)
		}
	}
}

const replicaInfo = "# Server\r\nrun_id:abc\r\n\r\n# Replication\r\nrole:slave\r\nmaster_host:::1\r\nmaster_port:7000\r\n" +
	"master_link_status:down\r\nmaster_sync_in_progress:1\r\nmaster_link_down_since_seconds:4\r\nslave_priority:7\r\n" +
	"slave_read_only:1\r\nreplica_announced:0\r\nslave0:ip=10.0.0.2,port=7001,state=online,offset=1,lag=0\r\n" +
	"slave1:ip=10.0.0.3,port=0,state=online\r\nmaster_replid:new\r\nmaster_replid2:old\r\nmaster_repl_offset:90\r\n" +
	"second_repl_offset:51\r\nrepl_backlog_active:1\r\nrepl_backlog_first_byte_offset:3\r\n" +
	"# Keyspace\r\ndb0:keys=2,expires=0\r\ndb9:keys=3,expires=1\r\n"

func TestParseInfo(t *testing.T) {
	got, err := ParseInfo(replicaInfo)
	want := &Info{
		Run: "abc", IsReplica: true, Keys: 5, ReplID: "new", Offset: 90, PrevReplID: "old", PrevEnd: 50,
		HasBacklog: true, BacklogStart: 3, Replicas: []Addr{{"10.0.0.2", 7001}}, Acked: []int64{1},
		Master: Addr{"::1", 7000}, Syncing: true, LinkDown: 4 * time.Second, Priority: 7, Hidden: true,
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
	for text, cause := range map[string]string{
		"run_id:abc\r\nredis_mode:sentinel\r\n":           "not a data node",
		"run_id:a\r\nrole:master\r\nmaster_repl_offset:x": "master_repl_offset",
	} {
		if _, err := ParseInfo(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("ParseInfo(%q): %v, want %q", text, err, cause)
		}
	}
}

func TestStatusSurvivesInfo(t *testing.T) {
	member := Node{Addr: Addr{"::1", 7001}, Run: "odd, run", ID: "n2"}
	want := &Status{
		ID: "n1", Stance: StanceMaster, Cluster: "c", Group: "two\r\nrole:slave", Version: 9, Epoch: 2, Leaving: true,
		Silence: 3 * time.Second, Set: Set{Version: 4, Replicas: []Node{member}}, Want: &Set{Version: 4},
	}
	info, err := ParseInfo(string(want.AppendInfo([]byte("run_id:a\r\nrole:master\r\npicket_version:1\r\n"))))
	if err != nil || info.IsReplica || !reflect.DeepEqual(info.Picket, want) {
		t.Errorf("got %+v, %v", info, err)
	}
}

func FuzzParseInfo(f *testing.F) {
	f.Add(replicaInfo)
	f.Add("run_id:a\nrole:master\npicket_want:3 h:1,r,i\n")
	f.Fuzz(func(t *testing.T, text string) {
		if info, err := ParseInfo(text); err == nil && info.Run == "" {
			t.Error("accepted a reply without a run id")
		}
	})
}

func TestHistoryPosition(t *testing.T) {
	var r Record
	r.Continue(&Info{ReplID: "a"})
	r.Continue(&Info{ReplID: "b", PrevReplID: "a", PrevEnd: 100})
	r.Continue(&Info{ReplID: "c", PrevReplID: "b", PrevEnd: 150})
	for _, tc := range []struct {
		name string
		info Info
		want int64
	}{
		{"current", Info{ReplID: "c", Offset: 200}, 200},
		{"behind a promotion", Info{ReplID: "a", Offset: 80}, 80},
		{"past a promotion", Info{ReplID: "a", Offset: 300}, 100},
		{"branched off", Info{ReplID: "x", Offset: 900, PrevReplID: "c", PrevEnd: 170}, 170},
		{"foreign", Info{ReplID: "x", Offset: 900}, -1},
	} {
		got, related := r.History.Position(&tc.info)
		if related != (tc.want >= 0) || related && got != tc.want {
			t.Errorf("%s: got %d, %t, want %d", tc.name, got, related, tc.want)
		}
	}
	r.Continue(&Info{ReplID: "unrelated"})
	old := &Info{ReplID: "b", Offset: 120}
	if _, related := r.History.Position(old); related || !r.Recognises(old) || r.Recognises(&Info{ReplID: "x"}) {
		t.Errorf("an abandoned history should be recognised but give no position: %+v", r)
	}
}

func TestOrderRoundTrip(t *testing.T) {
	r := NewRecord("g", Addr{"m", 1}, Settings{AuthPass: "secret"})
	r.Version = 3
	want := r.Order("c", Addr{"r", 2})
	data, err := json.Marshal(want)
	if err != nil || strings.Contains(string(data), "secret") {
		t.Fatalf("%s, %v", data, err)
	}
	if got, err := ParseOrder(data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, bad := range []string{"", "{}", `{"phase":"steady"}`, strings.Replace(string(data), "steady", "dancing", 1)} {
		if _, err := ParseOrder([]byte(bad)); err == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}
