package match

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strconv"
)

// An index keeps at most so many keyframes, evenly spaced. A search scans on from the nearest.
const maxIndexed = 1024

// An index is what is known of a file that can seek. It needs the match's lock.
type index struct {
	stream    *stream
	version   int
	start     keyframe // the file's first checkpoint
	keyframes []keyframe
	seen      int   // keyframes
	stride    int   // of which it keeps every so many
	next      int64 // the game tick after the last one seen
	done      bool
	cut       int64 // the keyframe in which the file ends, once a seek has failed on that
}

// A keyframe is where to find a checkpoint in a file, and the log after it.
type keyframe struct {
	next            int64 // game tick
	checkpoint, log position
}

// startIndex scans a file beside its replay, whose decoder stands after the start. It needs m.mu.
func (m *Match[W, E, I]) startIndex(s *stream, d *decoder, next int64) *index {
	x := &index{stream: s, version: d.version, start: keyframe{next: next, log: d.position}, stride: 1, next: next, cut: -1}
	scan := x.scanFrom(x.start)
	m.goRead(s, func() {
		for more := true; more; {
			var found []keyframe
			for i := 0; i < 1024 && more; i++ {
				var k *keyframe
				if k, more = scan.line(); k != nil {
					found = append(found, *k)
				}
			}
			m.change(func() {
				for _, k := range found {
					x.add(k)
				}
				r := m.replay()
				more = more && !m.closed && r != nil && r.index == x
				x.next, x.done = scan.next, !more
			})
		}
	})
	return x
}

func (x *index) add(k keyframe) {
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

// before returns the last keyframe that the index has from which a game tick can be reached.
func (x *index) before(game int64) keyframe {
	for _, k := range slices.Backward(x.keyframes) {
		if k.next <= game+1 && k.next != x.cut {
			return k
		}
	}
	return x.start
}

// A scanner goes through a file without parsing it. It checks each line, and goes on past damage.
type scanner struct {
	*decoder
	next      int64 // game tick
	afterTick position
	marks     []keyframe // whose checkpoints have not come yet
	damaged   []damage   // the last ones
	failed    error      // the reader's own error
}

type damage struct {
	before int64 // game tick
	err    error
}

func (x *index) scanFrom(k keyframe) *scanner {
	return &scanner{decoder: x.stream.decoder(k.log, x.version), next: k.next, afterTick: k.log}
}

// line reads a line, and returns the keyframe that starts with it, if there is one.
func (s *scanner) line() (found *keyframe, more bool) {
	before := s.position
	text, err := s.nextChecked()
	switch {
	case errors.Is(err, errDamaged):
		s.damaged = append(s.damaged[max(0, len(s.damaged)-255):], damage{s.next, err})
	case err != nil && !errors.Is(err, ErrCut):
		s.failed = err
	}
	if game, ok := gameOf(text, `{"tick":`); ok && err == nil {
		s.next, s.afterTick = game+1, s.position
	} else if game, ok := gameOf(text, `{"mark":`); ok && game == s.next {
		s.marks = append(s.marks[max(0, len(s.marks)-maxOwedKeyframes):], keyframe{next: game, log: s.afterTick})
	} else if game, ok := gameOf(text, checkpointPrefix); ok {
		if at := slices.IndexFunc(s.marks, func(k keyframe) bool { return k.next == game }); at >= 0 {
			found, s.marks = &keyframe{game, before, s.marks[at].log}, s.marks[at+1:]
		}
	}
	return found, text != nil && !bytes.HasPrefix(text, []byte(`{"end":`))
}

// gameOf returns the number of the game tick in a line that starts with a key.
func gameOf(text []byte, key string) (game int64, ok bool) {
	const field = `{"game":`
	if len(text) < len(key)+len(field) || string(text[:len(key)]) != key || string(text[len(key):][:len(field)]) != field {
		return 0, false
	}
	text = text[len(key)+len(field):]
	game, err := strconv.ParseInt(string(text[:max(0, bytes.IndexAny(text, ",}"))]), 10, 64)
	return game, err == nil && game >= 0 && game <= maxTick
}

// search scans on from k for the last keyframe from which target can be reached, other than cut. It
// returns that, and the nearest game tick that the file has.
func (s *scanner) search(k keyframe, target, cut int64, wanted func() bool) (_ keyframe, nearest int64) {
	for lines, more := 1, true; more && (lines%1024 != 0 || wanted()); lines++ {
		var found *keyframe
		if found, more = s.line(); found != nil && found.next <= target+1 && found.next != cut {
			k = *found
		}
		if s.next > target+1 && (len(s.marks) == 0 || s.marks[0].next > target+1) {
			break
		}
	}
	return k, min(target, s.next-1)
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

// readKeyframe returns the checkpoint, and a decoder for the log after it.
func readKeyframe[W, I any](x *index, k keyframe) (*checkpoint[W, I], *decoder, error) {
	d := x.stream.decoder(k.checkpoint, x.version)
	l, err := d.next()
	if err != nil {
		return nil, nil, err
	}
	stored, err := readCheckpoint[W](d, cmp.Or(l.Checkpoint, l.Start))
	if err == nil && stored.Next != k.next {
		err = d.fail(errOutOfPlace)
	}
	if err != nil {
		return nil, nil, err
	}
	cp, err := decodeInputs[W, I](stored)
	return cp, x.stream.decoder(k.log, x.version), err
}
