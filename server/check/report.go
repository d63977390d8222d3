package check

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/server/aof"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
)

func report(out io.Writer, t *tally, c *aof.Contents, keys *keyspace.Keyspace) {
	commands := 0
	for i, f := range t.files {
		parts := []string{count(c.Sizes[i], "byte")}
		if f.format != "" {
			parts = append(parts, "snapshot in format "+f.format)
		}
		if n := len(f.aux.Libraries); n > 0 {
			parts = append(parts, fmt.Sprintf("function libraries: %d", n))
		}
		if commands += f.commands; f.commands > 0 || f.format == "" {
			parts = append(parts, count(f.commands, "command"))
		}
		fmt.Fprintf(out, "%s: %s\n", f.path, strings.Join(parts, ", "))
	}
	if !t.runs {
		fmt.Fprintln(out, "no manifest lists this incremental file, so its commands were not run")
		return
	}
	reportKeys(out, keys)
	mark := c.Mark
	if aux := t.files[0].aux; commands == 0 {
		var err error
		if mark, err = insync.ParseMark([]byte(aux.Mark)); err != nil { // only picket's files have one
			mark = insync.ForeignMark(aux.ReplID, aux.ReplOffset, aux.StreamDB)
		}
	}
	if mark.ID == "" {
		fmt.Fprintln(out, "replication: no position, so a replica that starts on it needs a full sync")
	} else {
		fmt.Fprintf(out, "replication: id %s, offset %d, epoch %d\n", mark.ID, mark.Offset, mark.Epoch)
	}
}

func reportKeys(out io.Writer, keys *keyspace.Keyspace) {
	keys.Expiry = keyspace.KeepExpired
	now := time.Now().UnixMilli()
	for i := range keyspace.Databases {
		db := keys.DB(i)
		if db.Len() == 0 {
			continue
		}
		byType, expired := map[keyspace.Type]int{}, 0
		for _, it := range db.All {
			if byType[it.Type]++; it.ExpireAt != 0 && it.ExpireAt <= now {
				expired++
			}
		}
		var types []string
		for _, kind := range slices.Sorted(maps.Keys(byType)) {
			types = append(types, fmt.Sprintf("%d %s", byType[kind], kind))
		}
		fmt.Fprintf(out, "db%d: %s (%s), %d with an expiry, %d of them past it\n",
			i, count(db.Len(), "key"), strings.Join(types, ", "), db.Expiring(), expired)
	}
	if keys.Len() == 0 {
		fmt.Fprintln(out, "no keys")
	}
}

func count[T int | int64](n T, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
