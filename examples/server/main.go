// Command server keeps its world through crashes. Try: curl -X POST localhost:7003/dig/ann
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match"
)

type (
	World  map[string]Player
	Player struct {
		Gold     int
		Welcomed bool // Its bonus has been looked up.
	}
	// A Command is a dig, or the result of a lookup.
	Command struct {
		ID, Player string
		Bonus      *int
	}
)

type server struct {
	*match.Match[World, struct{}, Command]
	world   World
	bonus   func(player string) int // It blocks, as a database does.
	replies sync.Map                // It has a channel for the ID of each dig that a client waits for.
}

func open(dir string, bonus func(string) int) (s *server, err error) {
	s = &server{bonus: bonus}
	s.Match, err = match.New(match.Game[World, struct{}, Command]{
		Game:     gametick.Game[World, struct{}]{Initial: World{}, Publish: func(gametick.Tick) World { return maps.Clone(s.world) }},
		SetWorld: func(w World) { s.world = maps.Clone(w) },
		Apply: func(in match.Input[Command]) gametick.Task {
			return gametick.Do("command", func() error { s.apply(in.Value); return nil })
		},
	}, gametick.Config{Period: 50 * time.Millisecond})
	if err == nil {
		err = s.Persist(dir)
	}
	if err != nil {
		return nil, err
	}
	for name, p := range s.world {
		if !p.Welcomed { // its lookup ended with the last process
			go s.lookUp(name)
		}
	}
	return s, nil
}

func (s *server) apply(c Command) {
	p, known := s.world[c.Player]
	if c.Bonus == nil {
		p.Gold++
	} else if !p.Welcomed {
		p.Gold, p.Welcomed = p.Gold+*c.Bonus, true
	}
	s.world[c.Player] = p
	if !known && s.Live() {
		go s.lookUp(c.Player)
	}
	if reply, waits := s.replies.Load(c.ID); waits {
		reply.(chan int) <- p.Gold
	}
}

func (s *server) lookUp(player string) {
	bonus := s.bonus(player)
	if _, err := s.Send(Command{Player: player, Bonus: &bonus}); err != nil {
		log.Printf("the bonus of %q waits for the next start: %v", player, err)
	}
}

// dig answers once its command is applied and synced.
func (s *server) dig(ctx context.Context, player string) (gold int, _ error) {
	id, reply := rand.Text(), make(chan int, 1)
	s.replies.Store(id, reply)
	defer s.replies.Delete(id)
	if _, err := s.Send(Command{ID: id, Player: player}); err != nil {
		return 0, err
	}
	select {
	case gold = <-reply:
		return gold, <-s.Sync()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (s *server) run(ctx context.Context) error {
	err := s.Run(ctx)
	for ; errors.Is(err, match.ErrRecording) && ctx.Err() == nil; err = s.Run(ctx) {
		log.Print(err) // the game goes on, and Sync fails until the disk works again
	}
	if err == context.Cause(ctx) { //nolint:errorlint // if it is joined with others, those matter
		err = nil
	}
	return errors.Join(err, s.Close())
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	gold, err := s.dig(r.Context(), r.PathValue("player"))
	if err != nil {
		log.Printf("%q", err)
		http.Error(w, "the dig is not confirmed", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, gold)
}

func main() {
	dir := flag.String("keep", "server.keep", "the `folder` that keeps the world")
	address := flag.String("listen", "localhost:7003", "the `address` to listen on")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	s, err := open(*dir, func(player string) int { time.Sleep(time.Second); return 10 * len(player) })
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	fmt.Println("listening on", listener.Addr())
	http.Handle("POST /dig/{player}", s)
	go func() { log.Fatal((&http.Server{ReadHeaderTimeout: 5 * time.Second}).Serve(listener)) }()
	err = s.run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}
