package script

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"syscall"
	"time"

	lua "github.com/yuin/gopher-lua"
)

const (
	childVariable = "TERRARIUM_SPECIES_PROCESS"

	// A species may use maxMemory bytes, plus memoryPerAnimal for each of its animals.
	maxMemory, memoryPerAnimal = 256 << 20, 256 << 10
)

// Any program that imports this package can be its own child, tests included.
func init() {
	if os.Getenv(childVariable) != "" {
		serve()
		os.Exit(0)
	}
}

// A child answers the requests for one species.
type child struct {
	proto *lua.FunctionProto
	minds map[uint64]*mind
}

// serve answers requests until its input ends, as it does when the terrarium dies.
func serve() {
	// The terrarium still has a game tick to finish. On Windows, signal.Ignore would not keep this process alive.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	ctx, stop := context.WithCancel(context.Background())
	requests := make(chan request, 1)
	go func() {
		for in := json.NewDecoder(os.Stdin); ; {
			var r request
			if in.Decode(&r) != nil {
				break
			}
			requests <- r
		}
		close(requests)
		stop()
		time.Sleep(grace)
		os.Exit(1)
	}()
	var allowed atomic.Int64
	allowed.Store(maxMemory)
	go watchMemory(&allowed)

	c, out := &child{minds: map[uint64]*mind{}}, json.NewEncoder(os.Stdout)
	for r := range requests {
		allowed.Store(max(allowed.Load(), maxMemory+memoryPerAnimal*int64(len(c.minds))))
		answer, err := c.answer(ctx, r)
		if err != nil {
			answer.Error = fmt.Sprintf("%.4000s", err)
		}
		if out.Encode(answer) != nil {
			return
		}
	}
}

// watchMemory ends the process when its heap, garbage included, is too large.
func watchMemory(allowed *atomic.Int64) {
	debug.SetMaxStack(maxMemory)
	debug.SetGCPercent(100) // whatever GOGC says
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for range time.Tick(20 * time.Millisecond) {
		metrics.Read(heap)
		if heap[0].Value.Uint64() > uint64(allowed.Load()) {
			os.Exit(1)
		}
	}
}

func (c *child) answer(ctx context.Context, r request) (answer reply, err error) {
	if r.Script != nil {
		c.proto, err = compile(r.Script.Path, r.Script.Text)
		if err != nil {
			return answer, err
		}
	}
	for _, animal := range r.Dead {
		delete(c.minds, animal)
	}
	if r.Animal == 0 {
		answer.Carnivore, err = (&mind{proto: c.proto}).try(ctx)
		return answer, err
	}
	if c.minds[r.Animal] == nil {
		c.minds[r.Animal] = &mind{proto: c.proto}
	}
	answer.Action, err = c.minds[r.Animal].Think(ctx, r.Senses)
	return answer, err
}
