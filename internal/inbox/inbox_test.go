package inbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gametick/gametick/internal/inbox"
)

func TestPostsOutlastClose(t *testing.T) {
	p := inbox.Posts[int]{Size: 2}
	assert.Equal(t, []error{nil, nil, inbox.ErrFull}, []error{p.Put(1), p.Put(2), p.Put(3)})
	p.Close()
	assert.Equal(t, []int{0, 1, 2}, p.Take([]int{0}))
	assert.Equal(t, inbox.ErrClosed, p.Put(4))
}

func TestATimerCanBeCancelledWhereverItStands(t *testing.T) {
	var timers inbox.Timers[int]
	var cancels []func()
	for v := range 5 {
		cancels = append(cancels, timers.Set(2, v))
	}
	for _, i := range []int{0, 2, 4, 2} {
		cancels[i]()
	}
	assert.Empty(t, timers.Advance(nil))
	timers.Set(1, 5)
	assert.Equal(t, []int{1, 3, 5}, timers.Advance(nil))
	timers.Set(1, 6)
	cancels[1]()
	assert.Equal(t, []int{6}, timers.Advance(nil))
}

func TestATimerCountsFromWhenItIsSet(t *testing.T) {
	var timers inbox.Timers[int]
	for v := range 3 {
		assert.Empty(t, timers.Advance(nil))
		timers.Set(1, -1)()
		timers.Set(2, v)
		assert.Empty(t, timers.Advance(nil))
		assert.Equal(t, []int{v}, timers.Advance(nil))
	}
}

func TestARotaGoesRoundUntilAllHaveLeft(t *testing.T) {
	var rota inbox.Rota[string]
	rota.Join("a")
	cancel := rota.Join("b")
	order := ""
	for p, ok := rota.Next(); ok; p, ok = rota.Next() {
		switch order += p.Value; len(order) {
		case 4:
			cancel()
			p.Leave()
		case 6:
			p.Leave()
		}
	}
	assert.Equal(t, "ababaa", order)
	assert.Zero(t, rota.Len())
}
