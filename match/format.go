package match

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/internal/deep"
)

// Users keep these files. A change to what a line means needs a new version, and
// the old ones must still be read.
const (
	formatName  = "gametick match"
	fileVersion = 2
	maxLine     = 64 << 20 // bytes

	magic     = `{"format":"` + formatName + `"`
	crcKey    = `,"crc":`
	crcLength = len(crcKey + `"01234567"}`)
)

// appendCRC ends a line.
func appendCRC(text []byte, crc uint32) []byte {
	var sum [4]byte
	binary.BigEndian.PutUint32(sum[:], crc)
	return append(hex.AppendEncode(append(text, crcKey+`"`...), sum[:]), `"}`...)
}

// A line of a file has one of the pointers set, besides Rules.
type line struct {
	Format  string `json:"format,omitempty"`
	Version int    `json:"version,omitempty"`
	Rules   *rules `json:"rules,omitempty"`

	// A checkpoint has one of the first two, and then the others in this order.
	Start      *startLine   `json:"start,omitempty"`
	Checkpoint *startLine   `json:"checkpoint,omitempty"`
	Shared     *deep.Link   `json:"shared,omitempty"`
	Creature   *accountLine `json:"creature,omitempty"`
	Owner      *accountLine `json:"owner,omitempty"`
	Scheduled  *inputLine   `json:"scheduled,omitempty"`
	Waiting    *inputLine   `json:"waiting,omitempty"`

	// The log.
	Input *inputLine `json:"input,omitempty"`
	Tick  *tickLine  `json:"tick,omitempty"`
	Mark  *markLine  `json:"mark,omitempty"`
	End   *struct{}  `json:"end,omitempty"`
}

type startLine struct {
	Game    int64  `json:"game"`
	Shuffle uint64 `json:"shuffle,omitempty,string"`

	// How many of each follow.
	Shared    int `json:"shared,omitempty"`
	Creatures int `json:"creatures"`
	Owners    int `json:"owners"`
	Scheduled int `json:"scheduled"`
	Waiting   int `json:"waiting,omitempty"`

	Snapshot json.RawMessage `json:"snapshot"`
}

type accountLine struct {
	ID     uint64        `json:"id"`
	Debt   time.Duration `json:"debt,omitempty"`
	Used   time.Duration `json:"used,omitempty"`
	Missed int64         `json:"missed,omitempty"`
	Sleep  int64         `json:"sleep,omitempty"`
	Owner  *uint64       `json:"owner,omitempty"`  // of a creature
	Active bool          `json:"active,omitempty"` // an owner is no orphan
}

func accountLineOf(id uint64, a gametick.Account) *accountLine {
	return &accountLine{ID: id, Debt: a.Debt, Used: a.Used, Missed: a.Missed, Sleep: a.Sleep}
}

func creatureLineOf(c gametick.CreatureState) *accountLine {
	l := accountLineOf(uint64(c.ID), c.Account)
	if c.HasOwner {
		owner := c.Owner
		l.Owner = &owner
	}
	return l
}

func ownerLineOf(o gametick.OwnerState) *accountLine {
	l := accountLineOf(o.ID, o.Account)
	l.Active = !o.Orphan
	return l
}

func (a *accountLine) valid() bool { return min(a.Debt, a.Used) >= 0 && min(a.Missed, a.Sleep) >= 0 }

func (a *accountLine) account() gametick.Account {
	return gametick.Account{Debt: a.Debt, Used: a.Used, Missed: a.Missed, Sleep: a.Sleep}
}

func (a *accountLine) creature() gametick.CreatureState {
	return gametick.CreatureState{ID: gametick.CreatureID(a.ID), Account: a.account(), Owner: *cmp.Or(a.Owner, new(uint64)), HasOwner: a.Owner != nil}
}

func (a *accountLine) owner() gametick.OwnerState {
	return gametick.OwnerState{ID: a.ID, Account: a.account(), Orphan: !a.Active}
}

type inputLine struct {
	Game int64 `json:"game"`
	Peer int   `json:"peer,omitempty"`
	origin
	Value json.RawMessage `json:"value"`
}

func (e *entry[I]) line() *inputLine { return &inputLine{e.Tick, e.Peer, e.origin, e.json} }

func entryOf[I any](l *inputLine) (*entry[I], error) {
	value, err := deep.Decode("input", reflect.TypeFor[I](), l.Value, nil)
	if err != nil {
		return nil, fmt.Errorf("an input is not of this game: %w", err)
	}
	return &entry[I]{Input: Input[I]{l.Game, l.Peer, *value.(*I)}, origin: l.origin, json: l.Value, fromFile: true}, nil
}

type tickLine struct {
	Game     int64                 `json:"game"`
	Inputs   []inputLine           `json:"inputs,omitempty"` // in version 1
	Lost     []gametick.CreatureID `json:"lost,omitempty"`
	TimedOut []gametick.CreatureID `json:"timedOut,omitempty"`
	Sum      checksum              `json:"sum"`
}

// A markLine stands where a checkpoint was taken, or a recording ends. It has the accounts
// of those that are in debt there.
type markLine struct {
	Game      int64          `json:"game"`
	Creatures []*accountLine `json:"creatures,omitempty"`
	Owners    []*accountLine `json:"owners,omitempty"`
}

// A checksum is stored in hexadecimal, because many readers of JSON round large numbers.
type checksum uint64

func (c checksum) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%016x", uint64(c)), nil }

func (c *checksum) UnmarshalText(text []byte) error {
	sum, err := strconv.ParseUint(string(text), 16, 64)
	*c = checksum(sum)
	return err
}

var errLongLine = fmt.Errorf("a line would be over the limit of %d bytes", maxLine)

// A checkpointText is a checkpoint that any number of files can take.
type checkpointText struct {
	head, snapshot []byte       // its startLine is head, snapshot and a brace
	lines          bytes.Buffer // the others, without CRCs
	encoder        *json.Encoder
	count          int
	err            error
}

func (t *checkpointText) add(l *line) {
	if t.encoder == nil {
		t.encoder = json.NewEncoder(&t.lines)
	}
	t.count, t.err = t.count+1, cmp.Or(t.err, t.encoder.Encode(l))
}

// setHead spares the snapshot, which is large, another pass through encoding/json.
func (t *checkpointText) setHead(head startLine) (err error) {
	t.snapshot, head.Snapshot = head.Snapshot, nil
	t.head, err = json.Marshal(head)
	t.head = bytes.TrimSuffix(t.head, []byte("null}"))
	return cmp.Or(t.err, err)
}

func (t *checkpointText) size() int {
	return len(t.head) + len(t.snapshot) + t.lines.Len() + t.count*crcLength
}

// bodyOf returns a line up to the place of its CRC.
func bodyOf(l line) ([]byte, error) {
	data, err := json.Marshal(l)
	if err != nil {
		return nil, err
	}
	return data[:len(data)-len("}")], nil
}

// An encoder makes the text of a file. Each line ends with a CRC of itself and all
// the lines before it, so a changed, missing or misplaced line is noticed there.
type encoder struct {
	text []byte // that the caller has yet to take
	crc  uint32
	err  error // the first
}

func (e *encoder) add(l line) {
	body, err := bodyOf(l)
	e.err = cmp.Or(e.err, err)
	e.addBody(body)
}

func (e *encoder) addBody(parts ...[]byte) {
	start := len(e.text)
	for _, part := range parts {
		e.text = append(e.text, part...)
	}
	if len(e.text)-start+crcLength > maxLine {
		e.err = cmp.Or(e.err, errLongLine)
	}
	e.crc = crc32.Update(e.crc, crc32.IEEETable, e.text[start:])
	e.text = append(appendCRC(e.text, e.crc), '\n')
}

// addStart begins a file.
func (e *encoder) addStart(r rules, t *checkpointText) {
	first, err := bodyOf(line{Format: formatName, Version: fileVersion, Rules: &r})
	e.err = cmp.Or(e.err, err)
	e.addCheckpoint(string(first)+`,"start":`, t)
}

func (e *encoder) addCheckpoint(prefix string, t *checkpointText) {
	e.text = slices.Grow(e.text, t.size()+1024)
	e.addBody([]byte(prefix), t.head, t.snapshot, []byte("}"))
	for text := range bytes.Lines(t.lines.Bytes()) {
		e.addBody(text[:len(text)-len("}\n")])
	}
}
