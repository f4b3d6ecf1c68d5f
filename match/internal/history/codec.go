package history

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/gametick/gametick/internal/deep"
	"github.com/gametick/gametick/match/internal/format"
)

// Types say how a game's snapshots and inputs are stored.
type Types struct {
	Snapshot, Input reflect.Type
	Codec           *Codec // If it is nil, snapshots are stored as JSON.
	OwnChecksum     bool   // The game has a Checksum.
}

// A Codec is a match.Codec without its type parameter.
type Codec struct {
	Name      string
	Marshal   func(Snapshot) ([]byte, error)
	Unmarshal func([]byte) (Snapshot, error)
	Checksum  func(Snapshot) uint64
}

// maxEncoded is the most bytes of a Codec that fit a line in base64.
const maxEncoded = format.MaxLine / 4 * 3

// store refuses a snapshot that would not come back the same.
func (t Types) store(s Snapshot, rest func()) (deep.Stored, error) {
	if t.Codec != nil {
		text, err := t.Codec.store(s, rest)
		if err != nil {
			err = fmt.Errorf("Game.Codec, a %s: %w", t.Codec.Name, err)
		}
		return deep.Stored{JSON: text}, err
	}
	stored, err := deep.Encode("snapshot", s, format.MaxLine, rest)
	if err != nil {
		return stored, fmt.Errorf("%w. Package graph has a Game.Codec for values that JSON cannot hold", err)
	}
	if t.OwnChecksum {
		stored.Unsteady = nil
	}
	return stored, nil
}

func (c *Codec) store(s Snapshot, rest func()) (text []byte, _ error) {
	data, err := c.Marshal(s)
	if err != nil {
		return nil, err
	}
	if len(data) > maxEncoded {
		return nil, fmt.Errorf("it has made %d bytes, and the limit is %d", len(data), maxEncoded)
	}
	text = append(base64.StdEncoding.AppendEncode([]byte{'"'}, data), '"') // first, since Unmarshal may change data
	rest()
	back, err := c.Unmarshal(data)
	if err != nil {
		return nil, fmt.Errorf("it cannot read its own bytes: %w", err)
	}
	rest()
	sum := c.Checksum(s)
	rest()
	if c.Checksum(back) != sum {
		return nil, errors.New("the snapshot comes back from it with another Checksum")
	}
	return text, nil
}

// load reads the snapshot of a file, which says whether it is from a Codec.
func (t Types) load(text json.RawMessage, links []deep.Link, version int, fromCodec bool) (s Snapshot, err error) {
	var data []byte
	switch {
	case !fromCodec:
		s, err = deep.Decode("snapshot", t.Snapshot, text, links, version < 3)
	case t.Codec == nil:
		return nil, deep.ErrNotJSON
	default:
		if err = json.Unmarshal(text, &data); err == nil {
			s, err = t.Codec.Unmarshal(data)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the snapshot is not of this game: %w", err)
	}
	return s, nil
}
