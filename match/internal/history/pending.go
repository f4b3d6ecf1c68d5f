package history

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"slices"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/format"
)

// Pending holds the inputs of a match that are not applied yet.
type Pending struct {
	next        int64
	heldTicks   int64 // the number of held game ticks since the match began, or started from a file
	waiting     InputsByTick
	scheduled   schedule
	jobs        map[*Input]struct{} // These are scheduled, and their values are being computed.
	recent      []*Input            // These were accepted since the last game tick ended.
	own         int
	lastOrdered int64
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
func (p *Pending) Scheduled() int { return p.scheduled.count() }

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

// Schedule makes an input due in n game ticks that are not held, and in one at least. It replaces the input with the same key.
func (p *Pending) Schedule(n int, in *Input) {
	if in.Timing != nil {
		p.Cancel(in.Timing.Key)
	}
	in.Tick, in.Peer = p.Age()+min(int64(max(1, n))-1, math.MaxInt64-p.Age()), -1
	p.scheduled.due.Add(in)
	p.scheduled.index(in)
}

// HasKey reports whether a scheduled input has this key.
func (p *Pending) HasKey(key string) bool { return p.scheduled.byKey[key] != nil }

// Cancel drops the scheduled input with this key, if there is one.
func (p *Pending) Cancel(key string) {
	if in := p.scheduled.byKey[key]; in != nil {
		p.scheduled.drop(in, p.Age())
	}
}

// CreatureLeft drops the scheduled inputs that are tied to a creature.
func (p *Pending) CreatureLeft(id gametick.CreatureID) {
	for in := range p.scheduled.byCreature[id] {
		p.scheduled.drop(in, p.Age())
	}
}

// Dropped reports whether an input that Take has returned has been dropped since.
func (p *Pending) Dropped(in *Input) bool { return p.scheduled.droppedLately[in] }

// Started is told that an input from Take no longer waits. Only its repeats can be dropped from now on.
func (p *Pending) Started(in *Input) {
	if in.Timing.Every == 0 && !p.Dropped(in) {
		p.scheduled.unindex(in)
	}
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
	p.scheduled.droppedLately = nil
	if held {
		p.heldTicks++
	} else {
		scheduled = p.scheduled.take(game - p.heldTicks)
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

// Peek returns what Take would for each game tick from Next through last, if further inputs came and the hold stayed as it is.
func (p *Pending) Peek(last int64, held bool, further *InputsByTick) (inputs [][]*Input) {
	var repeats InputsByTick
	for game := p.next; game <= last; game++ {
		var scheduled []*Input
		if age := game - p.heldTicks; !held {
			scheduled = slices.Concat(p.scheduled.at(age), repeats.At(age))
			repeats.addRepeats(age, scheduled)
		}
		inputs = append(inputs, inOrder(scheduled, slices.Concat(p.waiting.At(game), further.At(game))))
	}
	return inputs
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
		for _, tick := range b.ticks() {
			for _, in := range inOrder(nil, b.At(tick)) {
				_, _ = fmt.Fprintf(hash, "%d %d %v %v %s\n", tickAt(tick, heldTicks), in.Peer, in.Call, in.Timing, in.JSON) // a hash never fails
			}
		}
		return format.Checksum(hash.Sum64())
	}
	if len(p.jobs) == 0 {
		p.scheduled.sweepAll(func() {})
		scheduled = sum(&p.scheduled.due, p.heldTicks)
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
