package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"sync"
)

// An Encoder of a recording copies at most bufferSize bytes before it writes them.
const bufferSize = 64 << 10

// A Checkpoint is the text of one, which any number of files can share. Call Add for
// each line after the head, and then SetHead. From then on it is safe for concurrent use.
type Checkpoint struct {
	head, snapshot []byte       // The Head is these two and a brace.
	lines          bytes.Buffer // These are the other lines, without CRCs.
	encoder        *json.Encoder
	count          int
	err            error

	once  sync.Once
	start Encoder // It holds the first lines of every recording that starts here.
}

// Add adds a line.
func (c *Checkpoint) Add(l *Line) {
	if c.encoder == nil {
		c.encoder = json.NewEncoder(&c.lines)
	}
	c.count, c.err = c.count+1, cmp.Or(c.err, c.encoder.Encode(l))
}

// SetHead completes the text. It spares the snapshot, which is large, another pass through encoding/json.
func (c *Checkpoint) SetHead(head Head) (err error) {
	c.snapshot, head.Snapshot = head.Snapshot, nil
	c.head, err = json.Marshal(head)
	c.head = bytes.TrimSuffix(c.head, []byte("null}"))
	return cmp.Or(c.err, err)
}

// Size returns about how many bytes it has in a file.
func (c *Checkpoint) Size() int {
	return len(c.head) + len(c.snapshot) + c.lines.Len() + c.count*crcLength
}

// FitsLine reports whether the head is short enough for a line.
func (c *Checkpoint) FitsLine() bool { return len(c.snapshot) < MaxLine-1024 }

// An Encoder writes a file. Each line ends with a CRC of itself and all the lines before
// it, so a changed, missing or misplaced line is noticed there. After an error it writes nothing.
type Encoder struct {
	w       io.Writer
	limit   int // It writes before its buffer grows past this.
	buffer  []byte
	crc     uint32
	written int64
	err     error
}

// NewSave starts a file that Flush writes in one call.
func NewSave(w io.Writer, rules Rules, c *Checkpoint) *Encoder {
	e := &Encoder{w: w, limit: math.MaxInt, buffer: make([]byte, 0, c.Size()+1024)}
	e.addCheckpoint(string(e.bodyOf(Line{Format: formatName, Version: fileVersion, Rules: &rules}))+`,"start":`, c)
	return e
}

// NewRecording starts a file that makes no copy of its own of a large Checkpoint. So it may write before Flush.
func NewRecording(w io.Writer, rules Rules, c *Checkpoint) *Encoder {
	c.once.Do(func() { c.start = *NewSave(nil, rules, c) })
	e := &Encoder{w: w, limit: bufferSize, crc: c.start.crc, err: c.start.err}
	e.put(c.start.buffer)
	return e
}

// Add adds a line of the log.
func (e *Encoder) Add(l Line) { e.addBody(e.bodyOf(l)) }

// AddKeyframe adds the checkpoint for an earlier Mark.
func (e *Encoder) AddKeyframe(c *Checkpoint) { e.addCheckpoint(keyframePrefix, c) }

// A Place is a point between two lines of a file that is being written. The zero Place is the file's start.
type Place struct {
	offset int64
	crc    uint32
}

// Place returns the point after the last line.
func (e *Encoder) Place() Place { return Place{e.written + int64(len(e.buffer)), e.crc} }

// CutBack goes on from an earlier Place. It calls shorten to take the bytes after that off the file.
// If shorten fails, the file is ended whole where it was, and that error is the Encoder's.
func (e *Encoder) CutBack(to Place, shorten func(bytes int64) error) error {
	if e.Flush() != nil {
		return e.err
	}
	if err := shorten(e.written - to.offset); err != nil {
		e.Add(Line{End: &struct{}{}})
		e.err = cmp.Or(e.Flush(), err)
	}
	e.written, e.crc = to.offset, to.crc
	return e.err
}

// Flush writes what is left, and returns the first error.
func (e *Encoder) Flush() error {
	e.write(e.buffer)
	e.buffer = nil
	return e.err
}

// bodyOf returns a line up to the place of its CRC.
func (e *Encoder) bodyOf(l Line) []byte {
	data, err := json.Marshal(l)
	e.err = cmp.Or(e.err, err)
	return bytes.TrimSuffix(data, []byte("}"))
}

func (e *Encoder) addCheckpoint(prefix string, c *Checkpoint) {
	e.addBody([]byte(prefix), c.head, c.snapshot, []byte("}"))
	for text := range bytes.Lines(c.lines.Bytes()) {
		e.addBody(text[:len(text)-len("}\n")])
	}
}

func (e *Encoder) addBody(parts ...[]byte) {
	length := crcLength
	for _, part := range parts {
		length += len(part)
	}
	if length > MaxLine && e.err == nil {
		e.err = fmt.Errorf("a line would be over the limit of %d bytes", MaxLine)
	}
	for _, part := range parts {
		e.crc = crc32.Update(e.crc, crc32.IEEETable, part)
		e.put(part)
	}
	e.buffer = append(appendCRC(slices.Grow(e.buffer, crcLength+1), e.crc), '\n')
}

func (e *Encoder) put(text []byte) {
	if len(e.buffer)+len(text) > e.limit {
		e.write(e.buffer)
		e.buffer = e.buffer[:0]
	}
	if len(text) > e.limit {
		e.write(text)
	} else {
		e.buffer = append(e.buffer, text...)
	}
}

func (e *Encoder) write(text []byte) {
	if e.err != nil || len(text) == 0 {
		return
	}
	n, err := e.w.Write(text)
	if err == nil && n < len(text) {
		err = io.ErrShortWrite
	}
	e.written, e.err = e.written+int64(n), err
}
