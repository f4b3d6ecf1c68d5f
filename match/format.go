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
	"time"

	"github.com/gametick/gametick"
)

// Users keep these files. A change to what a line means needs a new version, and
// the old one must still be read.
const (
	formatName = "gametick match"
	version    = 1
	maxLine    = 64 << 20 // bytes

	magic     = `{"format":"` + formatName + `"`
	crcFormat = `,"crc":"%08x"}`
	crcLength = len(`,"crc":"01234567"}`)
)

// A line of a file has one of the pointers set. They come in the order of the fields.
type line struct {
	Format  string `json:"format,omitempty"`
	Version int    `json:"version,omitempty"`

	Start     *startLine   `json:"start,omitempty"`
	Creature  *accountLine `json:"creature,omitempty"`
	Owner     *accountLine `json:"owner,omitempty"`
	Scheduled *inputLine   `json:"scheduled,omitempty"`
	Tick      *tickLine    `json:"tick,omitempty"`
	Waiting   *inputLine   `json:"waiting,omitempty"`
	End       *struct{}    `json:"end,omitempty"`
}

type startLine struct {
	Game    int64  `json:"game"`
	Shuffle uint64 `json:"shuffle,omitempty,string"`

	// How many of each follow.
	Creatures int `json:"creatures"`
	Owners    int `json:"owners"`
	Scheduled int `json:"scheduled"`

	Snapshot json.RawMessage `json:"snapshot"`
}

type accountLine struct {
	ID     uint64        `json:"id"`
	Debt   time.Duration `json:"debt,omitempty"`
	Used   time.Duration `json:"used,omitempty"`
	Missed int64         `json:"missed,omitempty"`
	Sleep  int64         `json:"sleep,omitempty"`
}

type inputLine struct {
	Game  int64           `json:"game"`
	Peer  int             `json:"peer,omitempty"`
	Value json.RawMessage `json:"value"`
}

type tickLine struct {
	Game     int64                 `json:"game"`
	Inputs   []inputLine           `json:"inputs,omitempty"`
	Lost     []gametick.CreatureID `json:"lost,omitempty"`
	TimedOut []gametick.CreatureID `json:"timedOut,omitempty"`
	Sum      checksum              `json:"sum"`
}

func (t *tickLine) addVerdict(v gametick.Verdict) {
	if v.TimedOut {
		t.TimedOut = append(t.TimedOut, v.ID)
	} else {
		t.Lost = append(t.Lost, v.ID)
	}
}

// A checksum is stored in hexadecimal, because many readers of JSON round large numbers.
type checksum uint64

func (c checksum) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%016x", uint64(c)), nil }

func (c *checksum) UnmarshalText(text []byte) error {
	sum, err := strconv.ParseUint(string(text), 16, 64)
	*c = checksum(sum)
	return err
}

func linesOf[I any](entries []entry[I]) (lines []inputLine) {
	for _, e := range entries {
		lines = append(lines, inputLine{e.Tick, e.Peer, e.json})
	}
	return lines
}

func entriesOf[I any](lines ...inputLine) ([]entry[I], error) {
	entries := make([]entry[I], len(lines))
	for i, l := range lines {
		entries[i] = entry[I]{Input: Input[I]{Tick: l.Game, Peer: l.Peer}, json: l.Value, loaded: true}
		if err := unmarshalWhole(l.Value, &entries[i].Value); err != nil {
			return nil, fmt.Errorf("an input is not of this game: %w", err)
		}
	}
	return entries, nil
}

// An encoder makes the text of a file. Each line ends with a CRC of itself and all
// the lines before it, so a changed, missing or misplaced line is noticed there.
type encoder struct {
	text  []byte // that the caller has yet to take
	crc   uint32
	err   error // the first
	ended bool
}

func (e *encoder) add(l line) {
	data, err := json.Marshal(l)
	if err == nil && len(data)+crcLength > maxLine {
		err = fmt.Errorf("a line would be over the limit of %d bytes", maxLine)
	}
	if e.err = cmp.Or(e.err, err); e.err != nil {
		return
	}
	data = data[:len(data)-1] // the closing brace
	e.crc = crc32.Update(e.crc, crc32.IEEETable, data)
	e.text = fmt.Appendf(append(e.text, data...), crcFormat+"\n", e.crc)
}

// end adds the last lines of a file.
func (e *encoder) end(waiting []inputLine) {
	for i := range waiting {
		e.add(line{Waiting: &waiting[i]})
	}
	e.add(line{End: &struct{}{}})
	e.ended = true
}

// A decoder reads the lines of a file, and checks each.
type decoder struct {
	scanner    *bufio.Scanner
	number     int  // of the last line
	terminated bool // it had a newline
	started    bool
	crc        uint32
}

func newDecoder(r io.Reader) *decoder {
	d := &decoder{scanner: bufio.NewScanner(r)}
	d.scanner.Buffer(nil, maxLine+len("\r\n"))
	searched := 0 // so that a long line that comes in small reads is searched once
	d.scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		at := bytes.IndexByte(data[searched:], '\n')
		if d.terminated = at >= 0; !d.terminated && !atEOF {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	return d
}

// fail puts the number of the last line in front of err.
func (d *decoder) fail(err error) error { return fmt.Errorf("match: line %d: %w", d.number, err) }

// next returns the next line that is not blank. A file ends with an End line, so
// the end of the text is always [ErrCut].
func (d *decoder) next() (l line, err error) {
	text, err := d.nextText()
	if err == nil && !d.started {
		d.started, err = true, d.checkVersion(text)
	}
	if err != nil {
		return l, d.fail(err)
	}
	body := text[:max(0, len(text)-crcLength)]
	d.crc = crc32.Update(d.crc, crc32.IEEETable, body)
	switch {
	case string(text[len(body):]) == fmt.Sprintf(crcFormat, d.crc):
		err = json.Unmarshal(text, &l)
	case d.terminated || bytes.ContainsRune(text, '\r'):
		err = errors.New("the line is damaged or reformatted, or one before it is missing")
	default:
		err = ErrCut
	}
	if err != nil {
		return l, d.fail(err)
	}
	return l, nil
}

func (d *decoder) nextText() ([]byte, error) {
	for {
		d.number++
		if !d.scanner.Scan() {
			if errors.Is(d.scanner.Err(), bufio.ErrTooLong) {
				return nil, fmt.Errorf("the line is over the limit of %d bytes", maxLine)
			}
			return nil, cmp.Or(d.scanner.Err(), ErrCut)
		}
		if err := d.scanner.Err(); err != nil && !d.terminated {
			return nil, err
		}
		if text := bytes.TrimSpace(bytes.TrimPrefix(d.scanner.Bytes(), []byte("\ufeff"))); len(text) > 0 {
			return text, nil
		}
	}
}

// checkVersion comes before the CRC, which another version may do differently.
func (d *decoder) checkVersion(text []byte) error {
	var head struct {
		Format  string
		Version int
	}
	err := json.Unmarshal(text, &head)
	switch n := min(len(text), len(magic)); {
	case err != nil && string(text[:n]) == magic[:n]:
		return nil // it is cut off or damaged, and the CRC will tell
	case head.Format != formatName:
		return errors.New("this is not a recording or a save of gametick, in UTF-8")
	case head.Version != version:
		return fmt.Errorf("the file has version %d, and this release reads version %d", head.Version, version)
	}
	return nil
}
