package format

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gametick/gametick"
)

// Rules are the settings that a replay or a peer must share: recordings and packets hold them,
// and a difference is refused. A default is kept as 0.
type Rules struct {
	Version   string        `json:"version,omitempty"`
	Quantum   time.Duration `json:"quantum,omitempty"`
	MaxDebt   time.Duration `json:"maxDebt,omitempty"`
	Timeout   time.Duration `json:"timeout,omitempty"`
	MaxEvents int           `json:"maxEvents,omitempty"`
	Owner     bool          `json:"owner,omitempty"`
}

// RulesOf returns those of a game.
func RulesOf(version string, cfg gametick.Config) Rules {
	l := cfg.Limits
	if l.Quantum == 0 || l.MaxDebt == 10*l.Quantum {
		l.MaxDebt = 0
	}
	if l.MaxEvents == 65_536 {
		l.MaxEvents = 0
	}
	return Rules{string([]rune(version)), l.Quantum, l.MaxDebt, l.Timeout, l.MaxEvents, cfg.Owner != nil}
}

// Check names the first setting in which the other side differs.
func (r Rules) Check(other Rules, who string) error {
	if r.Version != other.Version && r.Version != "" && other.Version != "" {
		return fmt.Errorf("%s has Game.Version %.100q, and this game has %.100q", who, other.Version, r.Version)
	}
	set := map[bool]string{false: "unset", true: "set"}
	return cmp.Or(
		same(who, "Limits.Quantum", other.Quantum, r.Quantum),
		same(who, "Limits.MaxDebt", other.MaxDebt, r.MaxDebt),
		same(who, "Limits.Timeout", other.Timeout, r.Timeout),
		same(who, "Limits.MaxEvents", other.MaxEvents, r.MaxEvents),
		same(who, "Owner", set[other.Owner], set[r.Owner]),
	)
}

func same(who, setting string, theirs, ours any) error {
	if theirs != ours {
		return fmt.Errorf("%s has Config.%s %v, and this game has it %v", who, setting, theirs, ours)
	}
	return nil
}
