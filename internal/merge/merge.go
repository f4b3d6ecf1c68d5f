// Package merge collects the values that several workers produce, and merges
// them into one slice in the order of their places. No call does much at once.
package merge

import (
	"container/heap"
)

const (
	chunkSize = 256
	// Reserve is the room that a producer should have, so that it seldom has to grow its
	// buffer itself. With less, it asks for the next buffer.
	Reserve = 32
	// batch is how many values one call to Merge handles, roughly.
	batch = 1024
)

// A Log holds the values of one worker, by rising place, in small chunks.
type Log[V any] struct {
	chunks []chunk[V]
	used   int // chunks; the last of these is being filled
	count  int // values

	chunk, run, place int // of the next run to be merged
}

type chunk[V any] struct {
	values []V
	runs   []run
}

// A run is the values from the end of the run before it up to end.
type run struct{ place, end int }

// NextBuffer returns an empty buffer to append to. The last one must be committed.
func (l *Log[V]) NextBuffer() []V {
	if l.used == len(l.chunks) {
		l.chunks = append(l.chunks, chunk[V]{})
	}
	c := &l.chunks[l.used]
	if c.values == nil {
		c.values = make([]V, 0, chunkSize)
	}
	l.used++
	return c.values
}

// Commit gives place to what was appended to buffer since the last Commit.
func (l *Log[V]) Commit(place int, buffer []V) {
	if len(buffer) == 0 {
		return
	}
	if c := &l.chunks[l.used-1]; len(buffer) > len(c.values) {
		l.count += len(buffer) - len(c.values)
		c.values, c.runs = buffer, append(c.runs, run{place, len(buffer)})
	}
}

// Detach gives the buffer up to a producer that may go on appending to it. What
// was committed stays in the Log.
func (l *Log[V]) Detach() {
	c := &l.chunks[l.used-1]
	c.values = append(make([]V, 0, max(chunkSize, len(c.values))), c.values...)
}

// seek recycles the chunks that are merged, and reports whether a run is left.
func (l *Log[V]) seek() bool {
	for ; l.chunk < l.used; l.chunk, l.run = l.chunk+1, 0 {
		c := &l.chunks[l.chunk]
		if l.run < len(c.runs) {
			l.place = c.runs[l.run].place
			return true
		}
		clear(c.values)
		if cap(c.values) > 4*max(chunkSize, len(c.values)) {
			c.values = nil
		}
		c.values, c.runs = c.values[:0], c.runs[:0]
	}
	if len(l.chunks) > 4*l.used {
		l.chunks = append([]chunk[V](nil), l.chunks[:l.used]...)
	}
	l.used, l.count, l.chunk = 0, 0, 0
	return false
}

func (l *Log[V]) takeRun() []V {
	c, from := &l.chunks[l.chunk], 0
	if l.run > 0 {
		from = c.runs[l.run-1].end
	}
	l.run++
	return c.values[from:c.runs[l.run-1].end]
}

// A Merger empties logs into one slice. Call Add for each log, Merge until it
// is done, and then Take.
type Merger[V any] struct {
	logs   byPlace[V]
	total  int
	merged []V
}

// Add includes a log whose buffer is committed and no longer in use.
func (m *Merger[V]) Add(l *Log[V]) {
	m.total += l.count
	if l.seek() {
		heap.Push(&m.logs, l)
	}
}

// Merge does a batch, and reports whether the logs are empty.
func (m *Merger[V]) Merge() (done bool) {
	if m.merged == nil && m.total > 0 {
		m.merged = make([]V, 0, m.total)
	}
	for limit := len(m.merged) + batch; len(m.logs) > 0 && len(m.merged) < limit; {
		first := m.logs[0]
		m.merged = append(m.merged, first.takeRun()...)
		if first.seek() {
			heap.Fix(&m.logs, 0)
		} else {
			heap.Pop(&m.logs)
		}
	}
	return len(m.logs) == 0
}

// Take returns the values in a slice that the Merger never touches again. It is nil if there are none.
func (m *Merger[V]) Take() (values []V) {
	values, m.merged, m.total = m.merged, nil, 0
	return values
}

// byPlace is a heap of logs, by the place of their next run.
type byPlace[V any] []*Log[V]

func (h byPlace[V]) Len() int           { return len(h) }
func (h byPlace[V]) Less(i, j int) bool { return h[i].place < h[j].place }
func (h byPlace[V]) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byPlace[V]) Push(l any)        { *h = append(*h, l.(*Log[V])) }

func (h *byPlace[V]) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
