package sim

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"slices"
)

// A Route is cells, each beside the one before it. As text it is the first cell and a
// digit for each further step, which is a twentieth of its JSON.
type Route []image.Point

// MarshalText gives "x y steps".
func (r Route) MarshalText() (text []byte, err error) {
	for i, cell := range r {
		if i == 0 {
			text = fmt.Appendf(nil, "%d %d ", cell.X, cell.Y)
		} else {
			text = append(text, byte('0'+slices.Index(ways[:], cell.Sub(r[i-1]))))
		}
	}
	return text, nil
}

// UnmarshalText takes what MarshalText gives.
func (r *Route) UnmarshalText(text []byte) error {
	*r = nil
	if len(text) == 0 {
		return nil
	}
	var at image.Point
	if _, err := fmt.Sscanf(string(text), "%d %d", &at.X, &at.Y); err != nil {
		return fmt.Errorf("a route has no first cell: %w", err)
	}
	steps := text[bytes.LastIndexByte(text, ' ')+1:]
	*r = append(make(Route, 0, 1+len(steps)), at)
	for _, digit := range steps {
		if digit < '0' || digit > '7' {
			return errors.New("a route has a step that is no way to go")
		}
		at = at.Add(ways[digit-'0'])
		*r = append(*r, at)
	}
	return nil
}
