package format

import (
	"bytes"
	"io"
	"os"
	"strings"
	"sync/atomic"
)

// A Stream is the reader of a file. If it can seek, any number of Decoders may read it at
// once, each at its own place.
type Stream struct {
	reader  io.Reader
	seeker  io.Seeker     // It is nil if the reader cannot seek.
	base    int64         // The file starts here in the reader.
	access  chan struct{} // This is a lock for a Seek and its Read, which may take long.
	size    int64         // A lower bound on the reader's size. The access lock guards it.
	local   bool
	waiting atomic.Int32 // the number of calls to Read that may be waiting for a writer
}

func newStream(r io.Reader) *Stream {
	s := &Stream{reader: r, access: make(chan struct{}, 1)}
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

// Local reports whether the file is in memory or on a disk, where a read ends soon.
func (s *Stream) Local() bool { return s.local }

// CanSeek reports whether the file can have an Index.
func (s *Stream) CanSeek() bool { return s.seeker != nil }

// Waiting reports whether a Decoder is waiting for the reader now. If that can seek, it counts only at the end of the file.
func (s *Stream) Waiting() bool { return s.waiting.Load() > 0 }

// A cursor reads a Stream from a place of its own.
type cursor struct {
	*Stream
	offset int64
	// It stops at the present end of the file. A reader may wait there for the file to grow,
	// and would keep the other cursors out meanwhile.
	staysInside bool
}

func (c *cursor) Read(p []byte) (int, error) {
	atEnd := true
	if c.seeker != nil {
		c.access <- struct{}{}
		defer func() { <-c.access }()
		if atEnd = c.isAtEnd(); atEnd && c.staysInside {
			return 0, io.EOF
		}
		if _, err := c.seeker.Seek(c.base+c.offset, io.SeekStart); err != nil {
			return 0, err
		}
	}
	if atEnd {
		c.waiting.Add(1)
		defer c.waiting.Add(-1)
	}
	n, err := c.reader.Read(p)
	c.offset += int64(n)
	return n, err
}

// isAtEnd needs the access. It is false if the reader cannot tell its size.
func (c *cursor) isAtEnd() bool {
	if c.base+c.offset < c.size {
		return false
	}
	size, err := c.seeker.Seek(0, io.SeekEnd)
	if err == nil {
		c.size = size
	}
	return err == nil && c.base+c.offset >= size
}
