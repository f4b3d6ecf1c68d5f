package script

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/gametick/gametick/examples/terrarium/sim"
)

// grace is how long a process that is told to stop has to say where its script was.
const grace = 500 * time.Millisecond

// A request asks for one animal's action. With no animal, it asks for a trial of the script.
type request struct {
	Script *source  // in the first request
	Dead   []uint64 // animals whose states can go
	Animal uint64
	Senses sim.Senses
}

type source struct {
	Path string
	Text []byte
}

type reply struct {
	Carnivore bool
	Action    sim.Action
	Error     string
}

// A process runs the animals of one species, one at a time.
type process struct {
	source source

	turn    sync.Mutex // held for a request and its reply
	cmd     *exec.Cmd  // nil until the first request
	stdin   io.WriteCloser
	replies *json.Decoder

	mu         sync.Mutex
	ended      bool
	lastAnimal uint64
	dead       []uint64
}

// start runs this program again, as the child that child.go describes.
func (p *process) start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), childVariable+"=1")
	cmd.Dir = os.TempDir() // On Windows, nobody can remove the working folder of a running process.
	p.stdin, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.replies = cmd, json.NewDecoder(stdout)
	runtime.AddCleanup(p, kill, cmd)
	return nil
}

func kill(cmd *exec.Cmd) { _, _ = cmd.Process.Kill(), cmd.Wait() }

// ask ends the process if ctx ends first. The error then wraps sim.ErrExtinct, as
// it does if the process has died. It needs p.turn.
func (p *process) ask(ctx context.Context, r request) (answer reply, err error) {
	if p.cmd == nil {
		if err := p.start(); err != nil {
			return answer, fmt.Errorf("%s: %w", p.source.Path, err)
		}
		r.Script = &source{filepath.Base(p.source.Path), p.source.Text} // the script can see its name in errors
	}
	stdin, child := p.stdin, p.cmd.Process
	stop := context.AfterFunc(ctx, func() {
		time.AfterFunc(grace, func() { _ = child.Kill() })
		_ = stdin.Close()
	})
	if err = json.NewEncoder(stdin).Encode(r); err == nil {
		err = p.replies.Decode(&answer)
	}
	inTime := stop()
	switch {
	case inTime && err == nil && answer.Error == "":
		return answer, nil
	case inTime && err == nil:
		return answer, errors.New(answer.Error)
	case inTime:
		answer.Error = fmt.Sprintf("%s: the script needed over %d MiB, or crashed", p.source.Path, maxMemory>>20)
	case answer.Error == "":
		answer.Error = p.source.Path + ": the script did not stop when it was told to"
	}
	kill(p.cmd)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	return answer, fmt.Errorf("%w: %s", sim.ErrExtinct, answer.Error)
}

// newMind returns nil if the process has ended.
func (p *process) newMind() *remoteMind {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return nil
	}
	p.lastAnimal++
	return &remoteMind{process: p, animal: p.lastAnimal}
}

// A remoteMind is an animal whose Lua state is in a process.
type remoteMind struct {
	*process
	animal uint64
	took   time.Duration
}

func (m *remoteMind) Think(ctx context.Context, s sim.Senses) (sim.Action, error) {
	m.turn.Lock()
	defer m.turn.Unlock()
	defer func(start time.Time) { m.took = time.Since(start) }(time.Now())
	m.mu.Lock()
	r, ended := request{Dead: m.dead, Animal: m.animal, Senses: s}, m.ended
	m.dead = nil
	m.mu.Unlock()
	if ended { // another animal has told of it, so this one is buried before it acts
		return sim.Action{}, nil
	}
	answer, err := m.ask(ctx, r)
	return answer.Action, err
}

// Took leaves out the wait for other animals of the species.
func (m *remoteMind) Took() time.Duration { return m.took }

func (m *remoteMind) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dead = append(m.dead, m.animal)
}
