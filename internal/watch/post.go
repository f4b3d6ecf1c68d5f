package watch

import (
	"context"
	"math"
	"sync/atomic"
	"time"
)

// The states of a post. Any other value is the start of a running turn.
const (
	idle = math.MinInt64 + iota
	expired
	abandoned
)

// A Post is where one goroutine takes its turns, one after another. A turn
// that ends in time costs it no lock, and no allocation but for its context.
type Post struct {
	dog   *Dog
	leave func()

	state     atomic.Int64
	ctx       atomic.Pointer[turnContext] // nil until the turn asks for it
	start     time.Duration
	expiredAt time.Duration // guarded by dog.mu
}

// A Verdict is how a turn ended.
type Verdict struct {
	Stalled    time.Duration // the part of it for which the process stood still
	TimedOut   bool
	LeftBehind bool // the post is given up, and leave has been or will be called
}

// NewPost adds a post. If leave is not nil, a turn that times out and does not
// return is left behind: leave is called on another goroutine, and sees all
// that was written before Begin.
func (d *Dog) NewPost(leave func()) *Post {
	p := &Post{dog: d, leave: leave}
	p.state.Store(idle)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.posts = append(d.posts, p)
	return p
}

// Begin starts a turn, at a time on the system clock.
func (p *Post) Begin(now time.Duration) {
	if p.ctx.Load() != nil {
		p.ctx.Store(nil)
	}
	p.start = now
	p.state.Store(int64(now))
}

// Context returns the context of the running turn. No two turns share one, or a
// timeout would set off whatever earlier turns had hung on it.
func (p *Post) Context() context.Context {
	if ctx := p.ctx.Load(); ctx != nil {
		return ctx
	}
	ctx := &turnContext{}
	ctx.Context, ctx.cancel = context.WithCancelCause(context.Background())
	p.ctx.Store(ctx)
	if state := p.state.Load(); state == expired || state == abandoned {
		p.cancel()
	}
	return ctx
}

// End ends the turn, at a time on the system clock.
func (p *Post) End(now time.Duration) Verdict {
	d, was := p.dog, p.state.Swap(idle)
	if was == abandoned {
		return Verdict{TimedOut: true, LeftBehind: true}
	}
	if was != expired && now-p.start < min(d.timeout, minStall) {
		return Verdict{}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.beat() // after a stall, the turn may well get here before the timer does
	stalled := d.stalled(p.start, now)
	timedOut := was == expired || now-p.start-stalled >= d.timeout
	if timedOut {
		p.cancel()
	}
	return Verdict{Stalled: stalled, TimedOut: timedOut}
}

// inspect expires or gives up the running turn if its time has come, and
// returns when to look again.
func (p *Post) inspect(now time.Duration) (wait time.Duration, gone bool) {
	d, state := p.dog, p.state.Load()
	if state == idle {
		return heartbeat, false
	}
	if state != expired {
		start := time.Duration(state)
		if used := max(0, now-start-d.stalled(start, now)); used < d.timeout {
			return d.timeout - used, false
		}
		if !p.state.CompareAndSwap(state, expired) {
			return heartbeat, false
		}
		p.expiredAt = now
		p.cancel()
	}
	if p.leave == nil {
		return heartbeat, false
	}
	if rest := p.expiredAt + grace - now; rest > 0 && p.ctx.Load() != nil {
		return rest, false
	}
	return heartbeat, p.state.CompareAndSwap(expired, abandoned)
}

func (p *Post) cancel() {
	if ctx := p.ctx.Load(); ctx != nil {
		ctx.cancel(p.dog.cause)
	}
}

// A turnContext ends like a context with a deadline. It states none, because a
// stall moves it.
type turnContext struct {
	context.Context
	cancel context.CancelCauseFunc
}

func (c *turnContext) Err() error {
	if c.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}
