// Package simdisk is a folder.Disk for tests. It fails or fills up on demand, and a power cut
// loses, tears and reorders whatever was not synced.
package simdisk

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/gametick/gametick/match/internal/folder"
)

// The errors of a Disk.
var (
	ErrBroken = errors.New("simdisk: the call has failed")
	ErrFull   = errors.New("simdisk: no space is left")
)

// A sector is small here, so that short files tear too.
const sector = 16

// A Disk is safe for concurrent use.
type Disk struct {
	// Before, if set, is asked before each call, with its number from 0 on. A call that gets ErrBroken fails, and
	// may have had its effect all the same. With ErrFull, only what needs room fails.
	Before func(call int) error

	mu       sync.Mutex
	random   *rand.Rand
	calls    int
	syncs    int
	locked   bool
	names    names
	safe     names         // These have been synced.
	unsynced []func(names) // Each is a change to the names since then.
}

type names map[string]*file

type file struct {
	text   []byte
	synced int
	lost   [][2]int // A sync has failed on these ranges. As on Linux, a later one succeeds without writing them.
}

// New returns an empty Disk.
func New(seed uint64) *Disk {
	return &Disk{random: rand.New(rand.NewPCG(seed, 1)), names: names{}, safe: names{}}
}

// Calls returns how many there have been, and how many of them synced a file.
func (d *Disk) Calls() (all, syncs int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.calls, d.syncs
}

// Kill returns the disk as the next process would find it if this one died now.
func (d *Disk) Kill(seed uint64) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	next := New(seed)
	next.names, next.safe, next.unsynced = maps.Clone(d.names), maps.Clone(d.safe), slices.Clone(d.unsynced)
	d.Before = func(int) error { return fs.ErrClosed } // they share their files
	return next
}

// PowerCut returns one of the disks that a power cut could leave now.
func (d *Disk) PowerCut(seed uint64) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	next, left := New(seed), maps.Clone(d.safe)
	for _, change := range d.unsynced {
		if next.random.IntN(2) == 0 {
			change(left)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		text := left[name].torn(next.random)
		next.names[name] = &file{text: text, synced: len(text)}
	}
	next.safe = maps.Clone(next.names)
	return next
}

// torn returns the text with any length beyond what was synced, and holes in that part.
func (f *file) torn(random *rand.Rand) []byte {
	text := slices.Clone(f.text[:f.synced+random.IntN(len(f.text)-f.synced+1)])
	for at, holes := f.synced, random.IntN(3); at < len(text); at += sector - at%sector {
		if random.IntN(4) < holes {
			clear(text[at:min(len(text), at+sector-at%sector)])
		}
	}
	for _, lost := range f.lost {
		clear(text[min(lost[0], len(text)):min(lost[1], len(text))])
	}
	return text
}

// call runs do with the lock held. fault is nil, or what the call must return.
func (d *Disk) call(needsRoom bool, do func(fault error) error) error {
	d.mu.Lock()
	before, number := d.Before, d.calls
	d.calls++
	d.mu.Unlock()
	var fault error
	if before != nil {
		fault = before(number)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case errors.Is(fault, ErrFull) && !needsRoom:
		fault = nil
	case errors.Is(fault, fs.ErrClosed), fault != nil && d.random.IntN(2) == 0:
		return fault
	}
	return errors.Join(fault, do(fault))
}

func (d *Disk) changeNames(change func(names)) {
	change(d.names)
	d.unsynced = append(d.unsynced, change)
}

type unlocker struct{ *Disk }

func (u unlocker) Close() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.locked = false
	return nil
}

// Lock is that of a folder.Disk, as are the methods below.
func (d *Disk) Lock(string) (io.Closer, error) {
	return unlocker{d}, d.call(false, func(fault error) error {
		if d.locked {
			return fs.ErrExist
		}
		d.locked = fault == nil
		return nil
	})
}

// List returns the names in their order.
func (d *Disk) List() (list []string, err error) {
	err = d.call(false, func(error) error { list = slices.Sorted(maps.Keys(d.names)); return nil })
	return list, err
}

// ReadFile returns all that has been written.
func (d *Disk) ReadFile(name string) (text []byte, err error) {
	err = d.call(false, func(error) error {
		if d.names[name] == nil {
			return fs.ErrNotExist
		}
		text = slices.Clone(d.names[name].text)
		return nil
	})
	return text, err
}

// Append opens a file.
func (d *Disk) Append(name string, create bool) (folder.Handle, error) {
	h := &handle{disk: d}
	return h, d.call(create, func(error) error {
		if h.file = d.names[name]; create != (h.file == nil) {
			return fs.ErrInvalid
		}
		if create {
			h.file = new(file)
			d.changeNames(func(n names) { n[name] = h.file })
		}
		return nil
	})
}

// Rename is one change to the names.
func (d *Disk) Rename(from, to string) error {
	return d.call(true, func(error) error {
		f := d.names[from]
		d.changeNames(func(n names) { n[to] = f; delete(n, from) })
		return nil
	})
}

// Remove is one too.
func (d *Disk) Remove(name string) error {
	return d.call(false, func(error) error { d.changeNames(func(n names) { delete(n, name) }); return nil })
}

// SyncNames makes those changes safe.
func (d *Disk) SyncNames() error {
	return d.call(true, func(error) error { d.safe, d.unsynced = maps.Clone(d.names), nil; return nil })
}

type handle struct {
	disk   *Disk
	file   *file
	closed bool
}

func (h *handle) Write(text []byte) (int, error) {
	return len(text), h.disk.call(true, func(fault error) error {
		if h.closed {
			return fs.ErrClosed
		}
		if fault != nil {
			text = text[:h.disk.random.IntN(len(text))]
		}
		h.file.text = append(h.file.text, text...)
		return nil
	})
}

func (h *handle) Sync() error {
	return h.disk.call(true, func(fault error) error {
		if f := h.file; fault != nil {
			f.lost = append(f.lost, [2]int{f.synced, len(f.text)})
		} else {
			f.synced = len(f.text)
		}
		h.disk.syncs++
		return nil
	})
}

func (h *handle) Close() error {
	return h.disk.call(false, func(error) error { h.closed = true; return nil })
}
