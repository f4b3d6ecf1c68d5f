// Package script turns Lua files into species. A script has the base, table,
// string and math libraries, without anything that reaches a file, the terminal
// or shared randomness. Its memory is not limited.
package script

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gametick/gametick/examples/terrarium/sim"
)

const (
	maxSize   = 1 << 20
	trialTime = 5 * time.Second // for a script's top level, when it is loaded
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
	source, err := read(path)
	if err != nil {
		return nil, err
	}
	proto, err := compile(path, source)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), trialTime)
	defer cancel()
	trial := &mind{proto: proto}
	defer trial.Close()
	if err := trial.wake(ctx); ctx.Err() != nil {
		return nil, fmt.Errorf("%s: the top level did not end within %v", path, trialTime)
	} else if err != nil {
		return nil, err
	}
	diet := trial.global("diet")
	if diet != lua.LString("herbivore") && diet != lua.LString("carnivore") {
		return nil, fmt.Errorf(`%s must set diet to "herbivore" or "carnivore"`, path)
	}
	if trial.think.Type() != lua.LTFunction {
		return nil, fmt.Errorf("%s has no function think", path)
	}
	return &sim.Species{Carnivore: diet == lua.LString("carnivore"), NewMind: func() sim.Mind { return &mind{proto: proto} }}, nil
}

// read returns UTF-8 with Unix line ends, going by a byte-order mark if there is one.
func read(path string) ([]byte, error) {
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

// compile gives every error as "file:line: what is wrong".
func compile(path string, source []byte) (*lua.FunctionProto, error) {
	chunk, err := parse.Parse(bytes.NewReader(source), path)
	var proto *lua.FunctionProto
	if err == nil {
		proto, err = lua.Compile(chunk, path)
	}
	var syntax *parse.Error
	var meaning *lua.CompileError
	switch {
	case errors.As(err, &syntax) && syntax.Pos.Line == parse.EOF:
		lines := bytes.Count(bytes.TrimRight(source, "\n"), []byte("\n")) + 1
		return nil, fmt.Errorf("%s:%d: %s at the end of the file", path, lines, syntax.Message)
	case syntax != nil:
		return nil, fmt.Errorf("%s:%d: %s near %.40q", path, syntax.Pos.Line, syntax.Message, syntax.Token)
	case errors.As(err, &meaning):
		return nil, fmt.Errorf("%s:%d: %s", path, meaning.Line, meaning.Message)
	}
	return proto, err
}
