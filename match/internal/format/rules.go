package format

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gametick/gametick"
)

// Rules are the settings that a replay or a peer must share: recordings and packets hold them,
// and a difference is refused. A default is stored as 0.
type Rules struct {
	Version   string        `json:"version,omitempty"`
	Quantum   time.Duration `json:"quantum,omitempty"`
	MaxDebt   time.Duration `json:"maxDebt,omitempty"`
	Timeout   time.Duration `json:"timeout,omitempty"`
	MaxEvents int           `json:"maxEvents,omitempty"`
	Owner     bool          `json:"owner,omitempty"`
	Codec     bool          `json:"codec,omitempty"`
}

// RulesOf returns those of a game.
func RulesOf(version string, hasCodec bool, cfg gametick.Config) Rules {
	l := cfg.Limits
	if l.Quantum == 0 || l.MaxDebt == 10*l.Quantum {
		l.MaxDebt = 0
	}
	if l.MaxEvents == 65_536 {
		l.MaxEvents = 0
	}
	return Rules{version, l.Quantum, l.MaxDebt, l.Timeout, l.MaxEvents, cfg.Owner != nil, hasCodec}
}

// Check names the first setting in which the other side differs.
func (r Rules) Check(other Rules, who string) error {
	set := map[bool]string{false: "unset", true: "set"}
	return cmp.Or(
		CheckVersions(r.Version, other.Version, who),
		same(who, "Config.Limits.Quantum", other.Quantum, r.Quantum),
		same(who, "Config.Limits.MaxDebt", other.MaxDebt, r.MaxDebt),
		same(who, "Config.Limits.Timeout", other.Timeout, r.Timeout),
		same(who, "Config.Limits.MaxEvents", other.MaxEvents, r.MaxEvents),
		same(who, "Config.Owner", set[other.Owner], set[r.Owner]),
		same(who, "Game.Codec", set[other.Codec], set[r.Codec]),
	)
}

// CheckVersions names two values of Game.Version if they differ, unless one of them is empty.
func CheckVersions(ours, theirs, who string) error {
	if ours != theirs && ours != "" && theirs != "" {
		return fmt.Errorf("%s has Game.Version %.100q, and this game has %.100q", who, theirs, ours)
	}
	return nil
}

func same(who, setting string, theirs, ours any) error {
	if theirs != ours {
		return fmt.Errorf("%s has %s %v, and this game has it %v", who, setting, theirs, ours)
	}
	return nil
}
