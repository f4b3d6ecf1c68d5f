// Command load fills a running rooms server with players for a bounded time, and
// tells what share of its ticks were late.
package main

import (
	"bufio"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:7000", "the server")
	metrics := flag.String("metrics", "127.0.0.1:7001", "its metrics")
	rooms := flag.Int("rooms", 100, "rooms to fill")
	players := flag.Int("players", 4, "players in each")
	every := flag.Duration("every", 500*time.Millisecond, "time between a player's moves")
	length := flag.Duration("for", 30*time.Second, "time to measure for")
	flag.Parse()
	if *rooms < 1 || *players < 1 || *every <= 0 || *length <= 0 {
		log.Fatal("-rooms, -players, -every and -for must be above 0")
	}

	var moves atomic.Int64
	all := *rooms * *players
	for n := range all {
		conn, err := net.Dial("tcp", *addr)
		if err != nil {
			log.Fatal(err)
		}
		go listen(conn, &moves)
		go play(conn, n%*rooms, n / *rooms, *every*time.Duration(n)/time.Duration(all), *every)
	}
	time.Sleep(2**every + time.Second)

	ticks, late := scrape(*metrics)
	moves.Store(0)
	time.Sleep(*length)
	made := moves.Load()
	ticksAfter, lateAfter := scrape(*metrics)
	fmt.Printf("%d rooms, %d players: %.0f moves/s answered, %.2f%% of %.0f ticks late\n",
		*rooms, all, float64(made)/length.Seconds(), 100*(lateAfter-late)/(ticksAfter-ticks), ticksAfter-ticks)
}

func play(conn net.Conn, room, seat int, delay, every time.Duration) {
	time.Sleep(delay)
	_, err := fmt.Fprintf(conn, "join %d p%d\n", room, seat)
	for n, next := 0, time.Tick(every); err == nil; n++ {
		<-next
		_, err = fmt.Fprintf(conn, "move %c\n", "nesw"[n%4])
	}
	log.Fatal(err)
}

// listen ends the run at any refusal, so that a figure counts only players who played.
func listen(conn net.Conn, moves *atomic.Int64) {
	in := bufio.NewScanner(conn)
	for in.Scan() {
		if line := in.Text(); strings.HasPrefix(line, "ok move") {
			moves.Add(1)
		} else if strings.HasPrefix(line, "error") {
			log.Fatalf("the server said %q", line)
		}
	}
	log.Fatal(cmp.Or(in.Err(), errors.New("the server hung up")))
}

func scrape(addr string) (ticks, late float64) {
	response, err := http.Get("http://" + addr + "/metrics")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	for in := bufio.NewScanner(response.Body); in.Scan(); {
		if line := in.Text(); strings.HasPrefix(line, "rooms_") { // each format matches one line
			_, _ = fmt.Sscanf(line, "rooms_ticks_total %g", &ticks)
			_, _ = fmt.Sscanf(line, "rooms_late_ticks_total %g", &late)
		}
	}
	return ticks, late
}
