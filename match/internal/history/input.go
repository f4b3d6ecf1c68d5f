// Package history has the two things that a match is made of: checkpoints, and the log of what
// happened after one. It keeps them in memory, and turns them into the lines of a file and back.
// Nothing here has a lock, so the match's own guards it all.
package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/gametick/gametick/internal/deep"
	"github.com/gametick/gametick/match/internal/format"
)

// A Value points to one of the game's inputs.
type Value any

// An Input is a value and its place in the match. Checkpoints and the log share Inputs, so
// one never changes, except that a job fills in its value.
type Input struct {
	Tick int64 // For a scheduled one this is an age. See Pending.Age.
	Peer int
	format.Origin
	Value    Value
	JSON     json.RawMessage // It is nil until its job has ended, and if that has failed.
	Err      error           // Its job has failed for this reason.
	FromFile bool

	computing bool // Its job has not ended.
}

// NewInput copies a value by way of its JSON, so that the sender may go on to change it.
func NewInput(value Value, limit int) (*Input, error) {
	data, back, err := deep.Copy("input", value, limit)
	if err != nil {
		return nil, fmt.Errorf("match: the input cannot be stored: %w", err)
	}
	return &Input{Value: back, JSON: data}, nil
}

// ParseInput reads an input whose value has the type t.
func ParseInput(l *format.Input, t reflect.Type) (*Input, error) {
	value, err := deep.Decode("input", t, l.Value, nil, false)
	if err != nil {
		return nil, fmt.Errorf("an input is not of this game: %w", err)
	}
	return &Input{Tick: l.Game, Peer: l.Peer, Origin: l.Origin, Value: value, JSON: l.Value, FromFile: true}, nil
}

// Line returns the input as a file has it.
func (in *Input) Line() *format.Input {
	return &format.Input{Game: in.Tick, Peer: in.Peer, Origin: in.Origin, Value: in.JSON}
}

// CopyOfValue returns a value that shares nothing with the input's own.
func (in *Input) CopyOfValue() (Value, error) {
	value := reflect.New(reflect.TypeOf(in.Value).Elem()).Interface()
	return value, json.Unmarshal(in.JSON, value)
}

// SeenBy returns a copy of an input from a file, as a peer sees it.
func (in *Input) SeenBy(peer int) *Input {
	seen := *in
	seen.Foreign = in.Peer != peer
	return &seen
}

// InputsByTick holds inputs by game tick, in the order in which they came. The zero value is empty.
type InputsByTick struct {
	lists map[int64][]*Input
	len   int
}

// Add puts an input behind the others of its game tick.
func (b *InputsByTick) Add(in *Input) {
	if b.lists == nil {
		b.lists = map[int64][]*Input{}
	}
	b.lists[in.Tick] = append(b.lists[in.Tick], in)
	b.len++
}

// At returns the inputs of a game tick.
func (b *InputsByTick) At(tick int64) []*Input { return b.lists[tick] }

// Take removes the inputs of a game tick, and returns them.
func (b *InputsByTick) Take(tick int64) []*Input {
	inputs := b.lists[tick]
	delete(b.lists, tick)
	b.len -= len(inputs)
	if b.len == 0 {
		b.lists = nil
	}
	return inputs
}

// All returns the inputs by rising game tick.
func (b *InputsByTick) All() (inputs []*Input) {
	for _, tick := range slices.Sorted(maps.Keys(b.lists)) {
		inputs = append(inputs, b.lists[tick]...)
	}
	return inputs
}

// Clone calls pause after each game tick's inputs.
func (b *InputsByTick) Clone(pause func()) InputsByTick {
	c := InputsByTick{lists: map[int64][]*Input{}}
	for tick, inputs := range b.lists {
		c.lists[tick], c.len = slices.Clip(inputs), c.len+len(inputs)
		pause()
	}
	return c
}

// Pending holds the inputs of a match that are not applied yet.
type Pending struct {
	next               int64
	heldTicks          int64 // So many game ticks have been held since the match started from a file, or began.
	waiting, scheduled InputsByTick
	jobs               map[*Input]struct{} // These are scheduled, and their values are being computed.
	recent             []*Input            // These were accepted since the last game tick ended.
	own                int
	lastOrdered        int64
}

// NewPending returns no inputs, for a match that stands before the game tick next.
func NewPending(next int64) Pending { return Pending{next: next, jobs: map[*Input]struct{}{}} }

// Age returns Next, less the game ticks that were held. Scheduled inputs do not count those, so they
// are due at an age, and a held game tick puts them all off without touching one.
func (p *Pending) Age() int64 { return p.next - p.heldTicks }

// TickAt returns the game tick that has an age, if no further one is held. math.MinInt64 stays as it is.
func (p *Pending) TickAt(age int64) int64 { return tickAt(age, p.heldTicks) }

func tickAt(age, heldTicks int64) int64 {
	if age == math.MinInt64 {
		return age
	}
	return min(age, math.MaxInt64-heldTicks) + heldTicks
}

// ReplaceWaiting makes these the waiting inputs. They are part of a checkpoint, and not of the log.
func (p *Pending) ReplaceWaiting(waiting []*Input) {
	p.waiting, p.own, p.lastOrdered = InputsByTick{}, 0, 0
	for _, in := range waiting {
		p.Accept(in)
	}
	p.recent = nil
}

// Next returns the first game tick whose inputs are not fixed.
func (p *Pending) Next() int64 { return p.next }

// Own returns how many inputs wait that are not foreign.
func (p *Pending) Own() int { return p.own }

// Len returns how many inputs wait.
func (p *Pending) Len() int { return p.waiting.len }

// LastOrdered returns the game tick of the last own input that must not be overtaken.
func (p *Pending) LastOrdered() int64 { return p.lastOrdered }

// Scheduled returns how many inputs are scheduled.
func (p *Pending) Scheduled() int { return p.scheduled.len }

// Jobs returns how many jobs have not ended.
func (p *Pending) Jobs() int { return len(p.jobs) }

// Accept makes an input wait for its game tick.
func (p *Pending) Accept(in *Input) {
	p.waiting.Add(in)
	p.recent = append(p.recent, in)
	if in.Foreign {
		return
	}
	p.own++
	if in.Ordered {
		p.lastOrdered = max(p.lastOrdered, in.Tick)
	}
}

// Schedule makes an input due in n game ticks that are not held, and in one at least.
func (p *Pending) Schedule(n int, in *Input) {
	in.Tick, in.Peer = p.Age()+min(int64(max(1, n))-1, math.MaxInt64-p.Age()), -1
	p.scheduled.Add(in)
}

// StartJob schedules an input that gets its value from EndJob.
func (p *Pending) StartJob(n int) *Input {
	job := &Input{computing: true}
	p.Schedule(n, job)
	p.jobs[job] = struct{}{}
	return job
}

// EndJob gives a job's input the value of found. That is nil if the job has failed or panicked.
// EndJob ignores a job of another Pending, which a restart has cut short.
func (p *Pending) EndJob(job, found *Input, err error) {
	if _, wanted := p.jobs[job]; !wanted {
		return
	}
	delete(p.jobs, job)
	job.Err, job.computing = err, false
	if found != nil {
		job.Value, job.JSON = found.Value, found.JSON
	}
}

// Take fixes a game tick's inputs, and returns them in the order in which they are applied:
// the scheduled ones unless it is held, and then the others by peer and in the order sent.
func (p *Pending) Take(game int64, held bool) []*Input {
	var scheduled []*Input
	if held {
		p.heldTicks++
	} else {
		scheduled = p.scheduled.Take(game - p.heldTicks)
	}
	p.next = game + 1
	sent := p.waiting.Take(game)
	for _, in := range sent {
		if !in.Foreign {
			p.own--
		}
	}
	return inOrder(scheduled, sent)
}

// Peek returns what Take would for a game tick that has not begun, if further inputs came and the hold stayed as it is.
func (p *Pending) Peek(game int64, held bool, further []*Input) []*Input {
	var scheduled []*Input
	if !held {
		scheduled = p.scheduled.At(game - p.heldTicks)
	}
	return inOrder(scheduled, slices.Concat(p.waiting.At(game), further))
}

func inOrder(scheduled, sent []*Input) []*Input {
	byPeer := func(a, b *Input) int { return cmp.Compare(a.Peer, b.Peer) }
	if !slices.IsSortedFunc(sent, byPeer) {
		sent = slices.SortedStableFunc(slices.Values(sent), byPeer)
	}
	if len(scheduled) == 0 {
		return sent
	}
	return append(slices.Clip(scheduled), sent...)
}

// Sums sums up the waiting and the scheduled inputs, as every peer sees them. The second sum is 0 while a job has not ended.
func (p *Pending) Sums() (waiting, scheduled format.Checksum) {
	sum := func(b *InputsByTick, heldTicks int64) format.Checksum {
		hash := fnv.New64a()
		for _, tick := range slices.Sorted(maps.Keys(b.lists)) {
			for _, in := range inOrder(nil, b.At(tick)) {
				_, _ = fmt.Fprintf(hash, "%d %d %s\n", tickAt(tick, heldTicks), in.Peer, in.JSON) // a hash never fails
			}
		}
		return format.Checksum(hash.Sum64())
	}
	if len(p.jobs) == 0 {
		scheduled = sum(&p.scheduled, p.heldTicks)
	}
	return sum(&p.waiting, 0), scheduled
}

// TakeRecent returns the inputs that were accepted since its last call.
func (p *Pending) TakeRecent() (recent []*Input) {
	recent, p.recent = p.recent, nil
	return recent
}

// Waiting returns the inputs that were sent, by game tick.
func (p *Pending) Waiting() []*Input { return p.waiting.All() }

// WaitingAtTickEnd is Waiting without the inputs that TakeRecent would return.
func (p *Pending) WaitingAtTickEnd() []*Input {
	before := p.waiting.Clone(func() {})
	for _, in := range p.recent {
		before.lists[in.Tick] = before.lists[in.Tick][:len(before.lists[in.Tick])-1]
	}
	return before.All()
}
