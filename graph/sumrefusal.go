package graph

// This file has the ways in which Checksum refuses a value.

// A checksum goes through slices that overlap once for each. It refuses if that comes to over 64 MiB, and over 16 times their memory.
const maxRepeatedBytes, maxRepeats = 64 << 20, 16

func (s *summer) refuse(format string, args ...any) {
	s.problems.add(format, args...)
	panic(refusal(s.problems))
}

// consultSurvey is called when the value may be one that must be refused. A survey decides, so that the
// answer is Clone's and does not depend on the order of this walk. It also names the fields.
func (s *summer) consultSurvey() {
	if s.surveyed {
		return
	}
	s.surveyed = true
	l := layout{walk: walk{catalog: s.catalog}}
	l.survey(s.whole)
	var inUse overlapWatch
	for n, m := range l.met {
		if m.room > 0 && m.count > 0 {
			inUse.note(m.extent(m.first, m.count, n))
		}
	}
	if inUse.total > maxRepeatedBytes && inUse.repeats() > maxRepeats {
		l.problems.add("too many long slices overlap, and a checksum would take too long; cut each to the length that it needs, or name pictures and their parts with Assets")
	}
	if l.problems != nil {
		panic(refusal(l.problems))
	}
}
