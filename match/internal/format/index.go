package format

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"sync"
)

const (
	// An Index holds at most maxIndexed keyframes, evenly spaced. A search scans on from the nearest of those.
	maxIndexed = 1024
	// After every scanBatch lines, a scan asks whether it is still wanted.
	scanBatch = 1024
)

// An Index finds the keyframes of a file that can seek. It is safe for concurrent use.
type Index struct {
	stream  *Stream
	version int
	start   keyframe // The file's first checkpoint serves as one.

	mu        sync.Mutex
	keyframes []keyframe
	seen      int   // the number of keyframes that Build has seen
	stride    int   // The Index holds one of every stride keyframes.
	next      int64 // This game tick follows the last one that Build has seen.
	built     bool
}

// A keyframe is where to find a checkpoint in a file, and the log after it.
type keyframe struct {
	next            int64 // The checkpoint stands before this game tick.
	checkpoint, log position
}

// NewIndex returns an empty Index of d's file. d has just read the first checkpoint, which
// stands before the game tick next.
func NewIndex(d *Decoder, next int64) *Index {
	return &Index{stream: d.stream, version: d.version, start: keyframe{next: next, log: d.position}, stride: 1, next: next}
}

// Build scans the file to its end, or until wanted says no. Find works meanwhile, more slowly.
func (x *Index) Build(wanted func() bool) {
	s := x.scanFrom(x.start)
	for more := true; more; {
		var found []keyframe
		for i := 0; i < scanBatch && more; i++ {
			var k *keyframe
			if k, more = s.line(); k != nil {
				found = append(found, *k)
			}
		}
		more = more && wanted()
		x.mu.Lock()
		for _, k := range found {
			x.addLocked(k)
		}
		x.next, x.built = s.next, !more
		x.mu.Unlock()
	}
}

func (x *Index) addLocked(k keyframe) {
	x.seen++
	if x.seen%x.stride != 0 {
		return
	}
	x.keyframes = append(x.keyframes, k)
	if len(x.keyframes) == maxIndexed {
		for i := range maxIndexed / 2 {
			x.keyframes[i] = x.keyframes[2*i+1]
		}
		x.keyframes, x.stride = x.keyframes[:maxIndexed/2], 2*x.stride
	}
}

// Span returns the game tick before the file's first, and the last one that Build has seen.
func (x *Index) Span() (first, last int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.start.next - 1, x.next - 1
}

// Built reports whether Build has ended.
func (x *Index) Built() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.built
}

// A Route is the way to a game tick of a file.
type Route struct {
	Target int64 // It is the game tick that was asked for, or else the file's last.
	Next   int64 // The checkpoint stands before this game tick.

	// These stand at the checkpoint and at the log after it. They are nil if the caller is nearer already.
	Checkpoint, Log *Decoder
}

// Find returns the way to target from the last whole keyframe before it. The caller could play
// from the game tick from instead. Find fails if what would have to be played is damaged, and
// gives up early if wanted says no.
func (x *Index) Find(target, from int64, wanted func() bool) (Route, error) {
	k := x.before(target)
	s := x.scanFrom(k)
	for lines, more := 1, true; more && !s.isPast(target) && (lines%scanBatch != 0 || wanted()); lines++ {
		var found *keyframe
		if found, more = s.line(); found != nil && found.next <= target+1 {
			k = *found
		}
	}
	route := Route{Target: min(target, s.next-1), Next: k.next}
	if k.next > from {
		route.Checkpoint, route.Log = newDecoder(&cursor{Stream: x.stream}, k.checkpoint, x.version), newDecoder(&cursor{Stream: x.stream}, k.log, x.version)
	}
	return route, s.check(max(from, k.next), target)
}

// before returns the last keyframe that the Index has from which a game tick can be reached.
func (x *Index) before(game int64) keyframe {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, k := range slices.Backward(x.keyframes) {
		if k.next <= game+1 {
			return k
		}
	}
	return x.start
}

// A scanner goes through a file without parsing it. It checks each line, and goes on past damage.
type scanner struct {
	*Decoder
	next      int64 // This game tick follows the last one that it has seen.
	afterTick position
	marks     []keyframe // Their checkpoints have not come yet.
	inside    *keyframe  // Its checkpoint has begun, and may still be cut off.
	damaged   []damage   // only the most recent damage
	failed    error      // The reader itself has failed.
}

type damage struct {
	before int64 // It stands before this game tick.
	err    error
}

func (x *Index) scanFrom(k keyframe) *scanner {
	return &scanner{Decoder: newDecoder(&cursor{Stream: x.stream, staysInside: true}, k.log, x.version), next: k.next, afterTick: k.log}
}

// line reads a line, and returns the keyframe that has ended before it, if there is one.
func (s *scanner) line() (whole *keyframe, more bool) {
	before := s.position
	text, err := s.nextChecked()
	switch {
	case errors.Is(err, errDamaged) && bytes.Contains(text, []byte(magic)):
		return nil, false // This file is cut off, and another one has been appended.
	case errors.Is(err, errDamaged):
		s.damaged = append(s.damaged[max(0, len(s.damaged)-255):], damage{s.next, err})
	case errors.Is(err, ErrCut):
		return nil, false
	case err != nil:
		s.failed = err
		return nil, false
	}
	if !continuesCheckpoint(text) {
		whole, s.inside = s.inside, nil
	}
	if game, ok := gameOf(text, `{"tick":`); ok && err == nil {
		s.next, s.afterTick = game+1, s.position
	} else if game, ok := gameOf(text, `{"mark":`); ok && game == s.next {
		s.marks = append(s.marks[max(0, len(s.marks)-MaxOwedKeyframes):], keyframe{next: game, log: s.afterTick})
	} else if game, ok := gameOf(text, keyframePrefix); ok {
		if at := slices.IndexFunc(s.marks, func(k keyframe) bool { return k.next == game }); at >= 0 {
			s.inside, s.marks = &keyframe{game, before, s.marks[at].log}, s.marks[at+1:]
		}
	}
	return whole, !hasPrefix(text, endPrefix)
}

// isPast reports whether the rest of the file has nothing for a seek to target.
func (s *scanner) isPast(target int64) bool {
	return s.next > target+1 && s.inside == nil && (len(s.marks) == 0 || s.marks[0].next > target+1)
}

// check returns what would keep a match from playing from one game tick through another.
func (s *scanner) check(from, through int64) error {
	for _, d := range s.damaged {
		if d.before >= from && d.before <= through {
			return d.err
		}
	}
	if s.next <= through {
		return s.failed
	}
	return nil
}

// gameOf returns the number of the game tick in a line that starts with a key.
func gameOf(text []byte, key string) (game int64, ok bool) {
	const field = `{"game":`
	if !hasPrefix(text, key) || !hasPrefix(text[len(key):], field) {
		return 0, false
	}
	text = text[len(key)+len(field):]
	game, err := strconv.ParseInt(string(text[:max(0, bytes.IndexAny(text, ",}"))]), 10, 64)
	return game, err == nil && game >= 0 && game <= MaxTick
}
