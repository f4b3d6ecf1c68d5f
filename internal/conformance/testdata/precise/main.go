// Command precise runs a Precise loop for a little over a second.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/gametick/gametick"
)

func main() {
	loop, err := gametick.New(gametick.Game[int, int]{}, gametick.Config{Precise: true})
	if err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 1100*time.Millisecond)
	defer cancel()
	_ = loop.Run(ctx)
	fmt.Println(loop.Stats().GameTicks, "game ticks")
}
