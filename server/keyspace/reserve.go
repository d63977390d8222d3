package keyspace

// Reserve splits the index as far as holding n keys would, which spares the keys
// that are yet to come from being moved. It takes time and memory in proportion
// to n, so it suits only a Keyspace that is being loaded.
func (db *DB) Reserve(n int) {
	t := db.t
	if t.dir == nil {
		return
	}
	for prefix := 0; prefix < prefixEnd; {
		if s := t.segment(prefix); n>>s.depth > splitLoad && s.depth < prefixBits {
			t.split(prefix)
		} else {
			_, prefix = s.span(prefix)
		}
	}
}
