package store

import (
	"iter"
	"maps"
)

// A Map is a map that shrinks, which Go's own never does. The zero Map is empty.
type Map[K comparable, V any] struct {
	values map[K]V
	peak   int
}

// Get returns the value of k, and whether there is one.
func (m *Map[K, V]) Get(k K) (V, bool) {
	v, ok := m.values[k]
	return v, ok
}

// Set gives k a value.
func (m *Map[K, V]) Set(k K, v V) {
	if m.values == nil {
		m.values = map[K]V{}
	}
	m.values[k] = v
	m.peak = max(m.peak, len(m.values))
}

// Delete removes k. When few keys are left, it copies them to a smaller map.
func (m *Map[K, V]) Delete(k K) {
	delete(m.values, k)
	if len(m.values) < m.peak/256 {
		m.values, m.peak = maps.Collect(m.All()), len(m.values)
	}
}

// Clear removes every key.
func (m *Map[K, V]) Clear() {
	if m.peak > 1024 {
		*m = Map[K, V]{}
	}
	clear(m.values)
}

// Rewind is Clear for a map that will be filled again. It keeps the memory if a
// quarter of it was in use, unless the map is large enough for emptying it to be slow.
func (m *Map[K, V]) Rewind() {
	if len(m.values) < m.peak/4 || m.peak > 1<<16 {
		m.Clear()
	}
	clear(m.values)
}

// All returns the keys and values, in no particular order.
func (m *Map[K, V]) All() iter.Seq2[K, V] { return maps.All(m.values) }
