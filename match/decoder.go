package match

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
)

var (
	errOutOfPlace = errors.New("the line does not belong here")
	errDamaged    = errors.New("the line is damaged or reformatted, or one before it is missing")
)

// A position is a place between two lines of a file, from which a decoder can go on.
type position struct {
	offset int64
	number int // of the line before it
	crc    uint32
}

// A decoder reads the lines of a file, and checks each.
type decoder struct {
	position
	scanner    *bufio.Scanner
	terminated bool // the last line had a newline
	version    int  // 0 until the first line is read
}

func newDecoder(r io.Reader, at position, version int) *decoder {
	d := &decoder{position: at, scanner: bufio.NewScanner(r), version: version}
	d.scanner.Buffer(make([]byte, 16<<10), maxLine+len("\r\n"))
	searched := 0 // so that a long line that comes in small reads is searched once
	d.scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		at := bytes.IndexByte(data[searched:], '\n')
		d.terminated = at >= 0
		if !d.terminated && !atEOF {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		advance, text, err := bufio.ScanLines(data, atEOF)
		d.offset += int64(advance)
		return advance, text, err
	})
	return d
}

func atLine(number int, err error) error { return fmt.Errorf("match: line %d: %w", number, err) }

// fail puts the number of the last line in front of err.
func (d *decoder) fail(err error) error { return atLine(d.number, err) }

// next returns the next line that is not blank. A file ends with an End line, so
// the end of the text is always [ErrCut].
func (d *decoder) next() (line, error) {
	text, err := d.nextChecked()
	if err != nil {
		return line{}, err
	}
	return d.parse(text)
}

func (d *decoder) parse(text []byte) (l line, err error) {
	if err := json.Unmarshal(text, &l); err != nil {
		return l, d.fail(err)
	}
	return l, nil
}

// nextChecked returns the text of the next line, which holds until the next call. It also
// returns that of a line that is damaged or cut off, and can go on after it.
func (d *decoder) nextChecked() ([]byte, error) {
	text, err := d.nextText()
	if err == nil && d.version == 0 {
		err = d.checkVersion(text)
	}
	if err != nil {
		return nil, d.fail(err)
	}
	body := text[:max(0, len(text)-crcLength)]
	var want [crcLength]byte
	d.crc = crc32.Update(d.crc, crc32.IEEETable, body)
	switch tail := text[len(body):]; {
	case bytes.Equal(tail, appendCRC(want[:0], d.crc)):
		return text, nil
	case d.terminated || bytes.ContainsRune(text, '\r'):
		claimed, _ := strconv.ParseUint(string(bytes.Trim(bytes.TrimPrefix(tail, []byte(crcKey)), `"}`)), 16, 32)
		d.crc = uint32(claimed)
		return text, d.fail(errDamaged)
	}
	return text, d.fail(ErrCut)
}

func (d *decoder) nextText() ([]byte, error) {
	for {
		d.number++
		scanned, err := d.scanner.Scan(), d.scanner.Err()
		switch {
		case errors.Is(err, bufio.ErrTooLong):
			return nil, fmt.Errorf("the line is over the limit of %d bytes", maxLine)
		case errors.Is(err, io.ErrUnexpectedEOF): // a compressed stream or a connection is cut off
			err = nil
		}
		if !scanned || err != nil && !d.terminated {
			return nil, cmp.Or(err, ErrCut)
		}
		if text := bytes.TrimSpace(bytes.TrimPrefix(d.scanner.Bytes(), []byte("\ufeff"))); len(text) > 0 {
			return text, nil
		}
	}
}

// checkEnd comes after the End line.
func (d *decoder) checkEnd() error {
	switch _, err := d.nextText(); {
	case err == nil:
		return d.fail(errors.New("there is more after the end"))
	case !errors.Is(err, ErrCut):
		return d.fail(err)
	}
	return nil
}

// checkVersion comes before the CRC, which another version may do differently.
func (d *decoder) checkVersion(text []byte) error {
	var head struct {
		Format  string
		Version int
	}
	err := json.Unmarshal(text, &head)
	d.version = head.Version
	switch n := min(len(text), len(magic)); {
	case err != nil && string(text[:n]) == magic[:n]:
		return nil // it is cut off or damaged, and the CRC will tell
	case head.Format != formatName:
		return errors.New("this is not a recording or a save of gametick, in UTF-8")
	case head.Version < 1 || head.Version > fileVersion:
		return fmt.Errorf("the file has version %d, and this release reads versions 1 to %d", head.Version, fileVersion)
	}
	return nil
}
