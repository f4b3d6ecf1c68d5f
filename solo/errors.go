package solo

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match"
)

// A worded error has its own text, and wraps its causes.
type worded struct {
	text   string
	causes []error
}

func (e *worded) Error() string   { return e.text }
func (e *worded) Unwrap() []error { return e.causes }

var (
	errInUpdate = &worded{"solo: inside update, only World and Seeking can be called", []error{gametick.ErrBusy}}
	errClosed   = &worded{"solo: the game is closed", []error{gametick.ErrClosed}}
)

// explain ends a call of a method. It puts an error of package match into the words that a user of this package knows.
func (b *bridge[W]) explain(err error) error {
	failure := b.failure
	b.stored, b.failure, b.lost, b.leaving = nil, nil, nil, false
	var desync *match.DesyncError
	switch {
	case err == nil:
		return nil
	case failure != nil:
		return failure
	case errors.As(err, &desync):
		return &worded{fmt.Sprintf("solo: the world after step %d differs from the one that was played. Usually update reads keys, the clock or a global rand, "+
			"or it ranges over a map, or something else changes the world", desync.Tick+1), []error{err}}
	case errors.Is(err, match.ErrEnd):
		return match.ErrEnd
	}
	text := regexp.MustCompile(`game tick -?\d+`).ReplaceAllStringFunc(err.Error(), func(tick string) string {
		n, _ := strconv.ParseInt(strings.TrimPrefix(tick, "game tick "), 10, 64) // it has only digits
		return fmt.Sprint("step ", n+1)
	})
	text = regexp.MustCompile(`the snapshot cannot be copied: Game.Codec, a \S+: |\. So there is no keyframe before step \d+`).ReplaceAllString(text, "")
	text = "solo: " + strings.NewReplacer(
		"solo: ", "", "match: ", "", "game tick", "step", "snapshot", "world", "Game.", "Options.", "another match", "another game",
		"the recording has stopped: the match has gone to another game or place, by Reload, Join or a seek in a replay", "Load has ended the recording",
		"the recording has stopped", "steps are no longer written to the Keep folder or the recording",
		"the match", "the game",
	).Replace(text)
	if errors.Is(err, errors.ErrUnsupported) {
		text += "; Keep, Record, Replay, Save and Load need files, which a browser does not have"
	}
	return &worded{text, []error{err}}
}
