package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

func migrateTo(target group.Addr, rest string) string {
	return fmt.Sprintf("MIGRATE %s %d %s", target.Host, target.Port, rest)
}

func TestMigrate(t *testing.T) {
	for name, startTarget := range map[string]func(*testing.T) *node{
		"picket": func(t *testing.T) *node { return start(t) },
		"redis":  func(t *testing.T) *node { return stock(t, labtest.Redis(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			source, target := start(t), startTarget(t)
			replica := replicaOf(source)
			replica.awaitLevel(source)
			from := source.prepared("SET s v EX 1000", "RPUSH l a b", "SET taken new", "CONFIG SET slowlog-log-slower-than 0")
			to := target.prepared("SELECT 2", "SET taken old", "CONFIG SET requirepass secret")
			const refused = "ERR Target instance replied with error: "
			move := func(rest, want string) {
				t.Helper()
				args := strings.Split(migrateTo(target.addr, rest), " ") // two spaces are an empty key
				if got := from.do(args...); !strings.HasPrefix(strings.TrimPrefix(got, "-"), want) {
					t.Fatalf("%s: got %s, want %s", rest, got, want)
				}
			}
			move("none 2 30000", "NOKEY")
			move("s 2 30000 AUTH", "ERR syntax error")
			move("s 2 30000 KEYS l", "ERR When using MIGRATE KEYS")
			move("s 2 30000", refused+"NOAUTH")
			move("s 99 30000 AUTH secret", refused+"ERR DB index")
			move(" 2 30000 AUTH2 default secret KEYS s taken none l", refused+"BUSYKEY")
			from.want("KEYS *", "[taken]")
			to.want("LRANGE l 0 -1", "[a b]")
			to.want("PERSIST s", "1")
			move("taken 2 30000 COPY REPLACE AUTH secret", "OK")
			to.want("GET taken", "new")
			from.want("GET taken", "new")
			if log := from.do("SLOWLOG", "GET", "-1"); strings.Contains(log, "secret") || !strings.Contains(log, "(redacted)") {
				t.Errorf("the slow log is %s", log)
			}
			replica.awaitLevel(source)
			replica.want("KEYS *", "[taken]")
		})
	}
}

func TestMigrateSendsManyKeys(t *testing.T) {
	source, target := start(t), start(t)
	c := source.dial()
	args := append(strings.Fields(migrateTo(target.addr, "")), "", "0", "30000", "KEYS")
	for i := range 600 {
		args = append(args, fmt.Sprint("k", i))
		c.do("SET", args[len(args)-1], strings.Repeat("v", i*20))
	}
	if got := c.do(args...); got != "OK" {
		t.Fatal(got)
	}
	c.want("DBSIZE", "0")
	target.want("DBSIZE", "600")
	target.want("STRLEN k599", "11980")
}

func TestMigrateKeepsTheKeyWhenTheTargetIsSilent(t *testing.T) {
	silent, addr := listen(t)
	defer silent.Close()
	c := start(t).prepared("SET k v")
	if got := c.do(strings.Fields(migrateTo(addr, "k 0 50"))...); !strings.Contains(got, "IOERR") {
		t.Errorf("got %s", got)
	}
	c.want("GET k", "v")
}
