package main

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/gametick/gametick/examples/link"
	"github.com/gametick/gametick/match"
)

// This file is what the game needs for a second player.

var peers = match.Peers{Count: 2, Delay: 2, MaxDelay: 30}

// ahead returns the world as it will be once the keys that are on their way have been applied. The other
// player's last keys stand in for those that have not come.
func (s *session) ahead() *World {
	if midTick, _ := s.MidTick(); midTick || s.Seeking() { // the world is not whole, or rushes by
		return cmp.Or(s.drawn, s.Frame().Cur)
	}
	latest, _, upcoming := s.Upcoming()
	s.drawn = codec.Clone(latest)
	for _, inputs := range upcoming {
		for _, in := range inputs {
			s.drawn.Apply(in.Peer, in.Value)
		}
		s.drawn.Update()
	}
	return s.drawn
}

// connect hosts or joins a game, if there is an address for that. The function that it returns says goodbye.
func (g *game) connect(host, join string) (disconnect func(), err error) {
	ctx, cancel := context.WithCancel(context.Background())
	var connected sync.WaitGroup
	switch {
	case host != "":
		g.host, err = link.Serve(ctx, g, peers, host, "", g.say)
	case join != "":
		connected.Go(func() { link.Play(ctx, g, join, func(int) { g.say("you fly the red ship") }, g.say) })
	}
	g.shared = host != "" || join != ""
	return func() { cancel(); connected.Wait() }, err
}

// kickIfItDiffers lets a guest whose world differs come back with the host's.
func (g *game) kickIfItDiffers(err error) {
	if desync := new(match.DesyncError); errors.As(err, &desync) && g.host != nil {
		g.host.Kick(desync.Peer, err)
	}
}
