// Package format reads and writes the lines of a match file, which docs/format.md describes.
// It knows nothing of games: snapshots and inputs are JSON to it.
package format

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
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
	fileVersion = 4

	magic     = `{"format":"` + formatName + `"`
	crcKey    = `,"crc":`
	crcLength = len(crcKey + `"01234567"}`)

	keyframePrefix = `{"checkpoint":`
	endPrefix      = `{"end":`
)

// The limits of a file.
const (
	MaxLine = 64 << 20 // bytes
	MaxTick = 1 << 62
	// MaxOwedKeyframes is how many marks may stand before the checkpoint of the first one.
	MaxOwedKeyframes = 1 << 16
)

// appendCRC ends a line.
func appendCRC(text []byte, crc uint32) []byte {
	var sum [4]byte
	binary.BigEndian.PutUint32(sum[:], crc)
	return append(hex.AppendEncode(append(text, crcKey+`"`...), sum[:]), `"}`...)
}

// A Line has one of the pointers set, besides Rules.
type Line struct {
	Format  string `json:"format,omitempty"`
	Version int    `json:"version,omitempty"`
	Rules   *Rules `json:"rules,omitempty"`

	// A checkpoint has one of the first two, and then the others in this order.
	Start      *Head      `json:"start,omitempty"`
	Checkpoint *Head      `json:"checkpoint,omitempty"`
	Shared     *deep.Link `json:"shared,omitempty"`
	Creature   *Account   `json:"creature,omitempty"`
	Owner      *Account   `json:"owner,omitempty"`
	Scheduled  *Input     `json:"scheduled,omitempty"`
	Waiting    *Input     `json:"waiting,omitempty"`

	// These make up the log.
	Input *Input    `json:"input,omitempty"`
	Tick  *Tick     `json:"tick,omitempty"`
	Mark  *Mark     `json:"mark,omitempty"`
	End   *struct{} `json:"end,omitempty"`
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

// continuesCheckpoint reports whether a line is one of those that follow a Head.
func continuesCheckpoint(text []byte) bool {
	keys := []string{`{"shared":`, `{"creature":`, `{"owner":`, `{"scheduled":`, `{"waiting":`}
	return slices.ContainsFunc(keys, func(key string) bool { return hasPrefix(text, key) })
}

// A Head is the first line of a checkpoint.
type Head struct {
	Game    int64  `json:"game"`
	Shuffle uint64 `json:"shuffle,omitempty,string"`
	Held    bool   `json:"held,omitempty"`

	// These are the numbers of lines of each kind that follow.
	Shared    int `json:"shared,omitempty"`
	Creatures int `json:"creatures"`
	Owners    int `json:"owners"`
	Scheduled int `json:"scheduled"`
	Waiting   int `json:"waiting,omitempty"`

	Snapshot json.RawMessage `json:"snapshot"`
}

// An Account is where a creature or an owner stands.
type Account struct {
	ID     uint64        `json:"id"`
	Debt   time.Duration `json:"debt,omitempty"`
	Used   time.Duration `json:"used,omitempty"`
	Missed int64         `json:"missed,omitempty"`
	Sleep  int64         `json:"sleep,omitempty"`
	Owner  *uint64       `json:"owner,omitempty"`  // Only a creature has one.
	Active bool          `json:"active,omitempty"` // The owner is no orphan.
}

// AccountOf returns the figures alone, as a Mark has them.
func AccountOf(id uint64, a gametick.Account) *Account {
	return &Account{ID: id, Debt: a.Debt, Used: a.Used, Missed: a.Missed, Sleep: a.Sleep}
}

// CreatureOf returns a creature's line.
func CreatureOf(c gametick.CreatureState) *Account {
	a := AccountOf(uint64(c.ID), c.Account)
	if c.HasOwner {
		owner := c.Owner
		a.Owner = &owner
	}
	return a
}

// OwnerOf returns an owner's line.
func OwnerOf(o gametick.OwnerState) *Account {
	a := AccountOf(o.ID, o.Account)
	a.Active = !o.Orphan
	return a
}

// Valid reports whether there is an account, and no figure of it is negative.
func (a *Account) Valid() bool {
	return a != nil && min(a.Debt, a.Used) >= 0 && min(a.Missed, a.Sleep) >= 0
}

// Figures undoes AccountOf.
func (a *Account) Figures() gametick.Account {
	return gametick.Account{Debt: a.Debt, Used: a.Used, Missed: a.Missed, Sleep: a.Sleep}
}

// AsCreature undoes CreatureOf.
func (a *Account) AsCreature() gametick.CreatureState {
	return gametick.CreatureState{ID: gametick.CreatureID(a.ID), Account: a.Figures(), Owner: *cmp.Or(a.Owner, new(uint64)), HasOwner: a.Owner != nil}
}

// AsOwner undoes OwnerOf.
func (a *Account) AsOwner() gametick.OwnerState {
	return gametick.OwnerState{ID: a.ID, Account: a.Figures(), Orphan: !a.Active}
}

// An Input is a value for a game tick.
type Input struct {
	Game int64 `json:"game"`
	Peer int   `json:"peer,omitempty"`
	Origin
	*Timing                 // It is nil unless the input was scheduled with options.
	Value   json.RawMessage `json:"value"`
}

// The limits of a Timing.
const (
	MaxKey   = 1024 // bytes
	MaxEvery = 1 << 61
)

// A Timing holds the options of a scheduled input.
type Timing struct {
	Every int64                 `json:"every,omitempty"` // Unless this is 0, the input is due again this many game ticks later.
	Key   string                `json:"key,omitempty"`
	For   []gametick.CreatureID `json:"for,omitempty"` // The input is dropped when any of these leaves.
}

// Valid reports whether t is nil, or within the limits.
func (t *Timing) Valid() bool {
	return t == nil || t.Every >= 0 && t.Every <= MaxEvery && len(t.Key) <= MaxKey
}

// An Origin says where an input has come from.
type Origin struct {
	Foreign bool `json:"foreign,omitempty"` // Another peer has sent it.
	Ordered bool `json:"ordered,omitempty"` // What its peer sends later must not overtake it.
	Common  bool `json:"common,omitempty"`  // Every peer had it from the start, so no packet holds it.
	Call    bool `json:"call,omitempty"`    // It is from Call, so the failures of its task reach no driver.
}

// A Tick tells how a game tick came out.
type Tick struct {
	Game     int64                 `json:"game"`
	Inputs   []Input               `json:"inputs,omitempty"` // Only version 1 has them here.
	Lost     []gametick.CreatureID `json:"lost,omitempty"`
	TimedOut []gametick.CreatureID `json:"timedOut,omitempty"`
	Sum      *Checksum             `json:"sum,omitempty"` // A kept file has it only for some game ticks.
}

// A Mark stands where a checkpoint was taken, or a recording ends. It has the accounts
// of those that are in debt there.
type Mark struct {
	Game      int64      `json:"game"`
	Creatures []*Account `json:"creatures,omitempty"`
	Owners    []*Account `json:"owners,omitempty"`
}

// Valid reports whether all its accounts are.
func (m *Mark) Valid() bool {
	return !slices.ContainsFunc(slices.Concat(m.Creatures, m.Owners), func(a *Account) bool { return !a.Valid() })
}

// A Checksum is stored in hexadecimal, because many readers of JSON round large numbers.
type Checksum uint64

// MarshalText returns sixteen digits.
func (c Checksum) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%016x", uint64(c)), nil }

// UnmarshalText takes up to sixteen digits.
func (c *Checksum) UnmarshalText(text []byte) error {
	sum, err := strconv.ParseUint(string(text), 16, 64)
	*c = Checksum(sum)
	return err
}
