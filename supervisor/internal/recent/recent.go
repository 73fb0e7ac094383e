// Package recent has a map whose size is bounded.
package recent

import "sync"

// A Map forgets all but its latest 4,096 to 8,192 entries. It is safe for concurrent use.
type Map[K comparable, V any] struct {
	mu         sync.Mutex // guards the maps
	young, old map[K]V
}

// Put adds an entry.
func (r *Map[K, V]) Put(key K, value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.young == nil || len(r.young) >= 4096 {
		r.old, r.young = r.young, map[K]V{}
	}
	r.young[key] = value
}

// Get returns an entry, or the zero value.
func (r *Map[K, V]) Get(key K) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	if value, ok := r.young[key]; ok {
		return value
	}
	return r.old[key]
}
