package match

import (
	"bytes"
	"io"
	"os"
	"strings"
	"sync/atomic"
)

// A stream is the reader that Open was given. If it can seek, any number of decoders may
// read it at once, each at its own place.
type stream struct {
	reader  io.Reader
	seeker  io.Seeker // nil if it cannot seek
	base    int64     // where the file starts in it
	turn    chan struct{}
	local   bool         // it is in memory or on a disk, so a read ends soon
	reading atomic.Int32 // calls to Read that are under way
}

func newStream(r io.Reader) *stream {
	s := &stream{reader: r, turn: make(chan struct{}, 1)}
	if seeker, ok := r.(io.Seeker); ok {
		if base, err := seeker.Seek(0, io.SeekCurrent); err == nil { // a pipe says no
			s.seeker, s.base = seeker, base
		}
	}
	switch r.(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader, *io.SectionReader:
		s.local = true
	case *os.File:
		s.local = s.seeker != nil
	}
	return s
}

func (s *stream) decoder(at position, version int) *decoder {
	return newDecoder(&cursor{s, at.offset}, at, version)
}

type cursor struct {
	*stream
	offset int64
}

func (c *cursor) Read(p []byte) (int, error) {
	c.reading.Add(1)
	defer c.reading.Add(-1)
	if c.seeker != nil {
		c.turn <- struct{}{}
		defer func() { <-c.turn }()
		if _, err := c.seeker.Seek(c.base+c.offset, io.SeekStart); err != nil {
			return 0, err
		}
	}
	n, err := c.reader.Read(p)
	c.offset += int64(n)
	return n, err
}
