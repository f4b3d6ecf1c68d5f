// Command hello is the README's program.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/gametick/gametick"
)

func main() {
	x := 0.0 // the world: only tasks change it
	walk := func(e gametick.Event[float64]) error { x += e.Value; return nil }

	// The type parameters are the snapshot's and the event's.
	loop, err := gametick.New(gametick.Game[float64, float64]{
		RollUp: func(_ gametick.Tick, events []gametick.Event[float64]) []gametick.Task {
			return []gametick.Task{gametick.Each("walk", events, walk)}
		},
		Publish: func(gametick.Tick) float64 { return x },
		Render:  func(f gametick.Frame[float64]) { fmt.Printf("%v x=%.0f\n", f.Tick, f.Prev+(f.Cur-f.Prev)*f.Alpha) },
	}, gametick.Config{Pacing: gametick.Smooth, FrameInterval: 50 * time.Millisecond})
	if err == nil { // a creature reads t.World() and emits what it wants to do
		err = loop.Add(1, func(t *gametick.Turn[float64, float64]) error { t.Emit(10); return nil })
	}
	if err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	fmt.Println("stopped:", loop.Run(ctx))
}
