// Package script turns Lua files into species.
//
// Each species runs in a process of its own. gopher-lua looks at its context only
// between instructions, never inside a builtin or while it compiles, and does not
// limit memory. Go cannot stop a goroutine, but it can stop a process.
package script

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gametick/gametick/examples/terrarium/sim"
)

const (
	maxSize   = 1 << 20
	trialTime = 5 * time.Second // to compile a script and run its top level, when it is loaded
)

// Load makes a species of each .lua file in dir, named after the file.
func Load(dir string) ([]*sim.Species, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var all []*sim.Species
	for _, entry := range entries {
		name := entry.Name()
		if ext := filepath.Ext(name); strings.EqualFold(ext, ".lua") && !entry.IsDir() && name[0] != '.' {
			species, err := load(filepath.Join(dir, name))
			if err != nil {
				return nil, err
			}
			species.Name = strings.TrimSuffix(name, ext)
			all = append(all, species)
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s has no .lua file", dir)
	}
	return all, nil
}

func load(path string) (*sim.Species, error) {
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), trialTime)
	defer cancel()
	p := &process{source: source{path, text}}
	answer, err := p.ask(ctx, request{})
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("%s: the top level did not end within %v, compiling included", path, trialTime)
	} else if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	return &sim.Species{Carnivore: answer.Carnivore, Script: fmt.Sprintf("%.8x", sha256.Sum256(text)), NewMind: func() sim.Mind {
		mu.Lock()
		defer mu.Unlock()
		if m := p.newMind(); m != nil {
			return m
		}
		p = &process{source: p.source}
		return p.newMind()
	}}, nil
}

// read returns UTF-8 with Unix line ends, going by a byte-order mark if there is one.
func read(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // a pipe would never end
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	source, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if len(source) > maxSize {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", path, maxSize)
	}
	if bytes.HasPrefix(source, []byte("#")) { // as in "#!/usr/bin/lua"
		source = append([]byte("--"), source...)
	}
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(source))), err
}
