package cache_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gametick/gametick/internal/cache"
)

func TestASpanGrowsWithItsValueUpToALimit(t *testing.T) {
	big := new([1 << 20]byte)
	upTo := func(i int) cache.Span { return cache.Between(&big[0], &big[i]) }
	assert.NotEqual(t, upTo(500), upTo(1000))
	assert.Equal(t, upTo(5000), upTo(len(big)-1))
}

// A Span that made its place escape would be of the heap, not of the stack.
func TestPrefetchingTheStackAllocatesNothing(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(10, func() { cache.Stack().Prefetch() }))
}
