package pubsub

// Within reports whether allowed accepts every subscription of s.
func (h *Hub[S]) Within(s S, allowed func(name string, isPattern bool) bool) bool {
	for _, t := range []*topics[S]{&h.channels, &h.patterns, &h.shards} {
		for name := range t.names[s] {
			if !allowed(name, t == &h.patterns) {
				return false
			}
		}
	}
	return true
}
