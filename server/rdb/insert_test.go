package rdb

import (
	"bufio"
	"bytes"
	"strconv"
	"testing"

	"github.com/picket-ha/picket/server/keyspace"
)

// Making room walks the whole index, so to do it for each key takes quadratic time.
func TestRepeatedSizesMakeRoomOnce(t *testing.T) {
	var sizes []byte
	for n := 1; n < batchKeys; n++ {
		sizes = appendLength(appendLength(sizes, n*credit), 0)
	}
	db := keyspace.New().DB(0)
	l := &loader{src: bufio.NewReader(bytes.NewReader(sizes)), db: db}
	for n := 1; n < batchKeys; n++ {
		l.record(opResize)
		if err := l.inserter.add(db, []byte(strconv.Itoa(n)), new(keyspace.Item), 0); err != nil || l.err != nil {
			t.Fatal(err, l.err)
		}
	}
	times := 0
	for _, r := range l.inserter.open.records {
		if r.reserve > 0 {
			times++
		}
	}
	if times != 1 {
		t.Errorf("room is made %d times", times)
	}
}
