// Package folder keeps one growing text file safe through crashes and power cuts, and replaces it
// by a newer one in a single step. It knows lines, and nothing of what they say. docs/format.md
// describes the layout, which users keep.
//
// A file is written as a draft. Its first Sync syncs it, renames it, and syncs the folder. Only
// then do the older files go, so the file with the highest number is always a good one. The file
// before it stays too, to fall back on if the newest is damaged later. A file is
// only ever appended to, and only by the process that made it.
package folder

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"sync/atomic"
)

const (
	lockName                   = "gametick.lock"
	prefix, suffix, draftExtra = "gametick-", ".jsonl", ".new"

	// syncMark makes a blank line, which says that all before it has been synced. That tells damage from a torn end.
	syncMark = "\n"
)

// An entry is one of our files.
type entry struct {
	number uint64
	draft  bool
}

func (e entry) name() string {
	name := fmt.Sprintf("%s%012d%s", prefix, e.number, suffix)
	if e.draft {
		return name + draftExtra
	}
	return name
}

func parseName(name string) (_ entry, ours bool) {
	rest, draft := strings.CutSuffix(name, draftExtra)
	number, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(rest, prefix), suffix), 10, 63)
	e := entry{number, draft}
	return e, err == nil && e.name() == name
}

// A Folder is locked from Open to Close. It is safe for concurrent use.
type Folder struct {
	disk  Disk
	found uint64        // Open has found no higher number.
	made  atomic.Uint64 // the number of calls of Create

	access   chan struct{} // This is a lock for all I/O, which may take long. It guards the rest.
	lock     io.Closer     // It is nil after Close.
	current  uint64        // This is the number of the good file, or 0 if there is none.
	previous uint64        // This file was the good one before it, or 0.
	handles  map[uint64]Handle
}

// Open makes and locks a folder. It changes no file.
func Open(disk Disk) (*Folder, error) {
	lock, err := disk.Lock(lockName)
	if err != nil {
		return nil, err
	}
	f := &Folder{disk: disk, access: make(chan struct{}, 1), lock: lock, handles: map[uint64]Handle{}}
	entries, err := f.list()
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	for _, e := range entries {
		f.found = max(f.found, e.number)
		if !e.draft {
			f.previous, f.current = max(f.previous, min(f.current, e.number)), max(f.current, e.number)
		}
	}
	return f, nil
}

func (f *Folder) acquire() (release func()) {
	f.access <- struct{}{}
	return func() { <-f.access }
}

func (f *Folder) list() (entries []entry, _ error) {
	names, err := f.disk.List()
	for _, name := range names {
		if e, ours := parseName(name); ours {
			entries = append(entries, e)
		}
	}
	return entries, err
}

// Read returns the good file's name and text. The name is empty if there is no such file.
//
// What was not synced may have holes, which read as zeros, so the text ends at the first of those. If
// its last line was not synced, that has no newline, and the caller must check whether it is whole.
func (f *Folder) Read() (name string, text []byte, err error) { return f.read(&f.current) }

// ReadPrevious is Read for the file that would be the good one if the present good file were removed.
func (f *Folder) ReadPrevious() (name string, text []byte, err error) { return f.read(&f.previous) }

func (f *Folder) read(number *uint64) (name string, text []byte, err error) {
	defer f.acquire()()
	if *number == 0 {
		return "", nil, nil
	}
	name = entry{number: *number}.name()
	if text, err = f.disk.ReadFile(name); err != nil {
		return name, nil, err
	}
	synced := 0
	if at := bytes.LastIndex(text, []byte("\n"+syncMark)); at >= 0 {
		synced = at + len("\n"+syncMark)
	}
	unsynced, _, _ := bytes.Cut(text[synced:], []byte{0})
	return name, text[:synced+len(bytes.TrimRight(unsynced, "\r\n"))], nil
}

// Preserve makes a safe copy of the good file, under a name that a Folder never reads or removes, and returns that name.
// The name has a checksum of the text, because numbers are used again after a user has removed files.
func (f *Folder) Preserve() (name string, _ error) {
	defer f.acquire()()
	good := entry{number: f.current}.name()
	text, err := f.disk.ReadFile(good)
	if err != nil {
		return "", err
	}
	name = fmt.Sprintf("%s.differed-%08x%s", strings.TrimSuffix(good, suffix), crc32.ChecksumIEEE(text), suffix)
	draft := name + draftExtra
	_ = f.disk.Remove(draft) // a crash may have left it
	h, err := f.disk.Append(draft, true)
	if err != nil {
		return "", err
	}
	return name, fill(f.disk, h, text, draft, name)
}

// Create returns a file that will replace all earlier ones. It does no I/O.
func (f *Folder) Create() *File {
	return &File{folder: f, entry: entry{f.found + f.made.Add(1), true}}
}

// Close waits for the I/O that is under way, removes the drafts that this process has begun, and unlocks the folder.
func (f *Folder) Close() (err error) {
	defer f.acquire()()
	if f.lock == nil {
		return nil
	}
	if len(f.handles) > 0 {
		f.removeLocked(func(e entry) bool { return e.draft && e.number > f.found })
	}
	for number := range f.handles {
		f.closeLocked(number)
	}
	err, f.lock = f.lock.Close(), nil
	return err
}

// closeLocked has no error to tell: what matters has been synced.
func (f *Folder) closeLocked(number uint64) {
	if h := f.handles[number]; h != nil {
		_ = h.Close()
		delete(f.handles, number)
	}
}

// removeLocked ignores errors. A file that stays does no harm, and the next commit tries again.
func (f *Folder) removeLocked(useless func(entry) bool) {
	entries, _ := f.list()
	for _, e := range entries {
		if useless(e) {
			f.closeLocked(e.number)
			_ = f.disk.Remove(e.name())
		}
	}
}

// A File takes whole lines between its Syncs. After an error it takes nothing more, since the disk may
// have dropped what it had been given. Once a later file has replaced it, its calls succeed and do nothing.
type File struct {
	folder *Folder

	// The folder's access guards these.
	entry
	dirty bool
	err   error
}

// Write appends to the file.
func (w *File) Write(text []byte) (int, error) {
	if err := w.use(func(h Handle) error { return w.append(h, text) }); err != nil {
		return 0, err
	}
	return len(text), nil
}

// Sync returns once all that has been written would survive a power cut.
func (w *File) Sync() error {
	return w.use(func(h Handle) error {
		defer func() { w.dirty = false }()
		switch {
		case w.draft:
			return w.commit(h)
		case !w.dirty:
			return nil
		}
		if err := h.Sync(); err != nil {
			return err
		}
		return w.append(h, []byte(syncMark))
	})
}

func (w *File) append(h Handle, text []byte) error {
	w.dirty = true
	_, err := h.Write(text)
	return err
}

// use calls do with the file open and the folder's access held.
func (w *File) use(do func(Handle) error) error {
	f := w.folder
	defer f.acquire()()
	switch {
	case w.err != nil || w.number < f.current:
		return w.err
	case f.lock == nil:
		return fs.ErrClosed
	}
	h := f.handles[w.number]
	if h == nil && w.draft {
		f.removeLocked(func(e entry) bool { return e.draft && e.number <= f.found }) // their room may be needed
	}
	if h == nil {
		h, w.err = f.disk.Append(w.name(), w.draft)
	}
	if w.err == nil {
		f.handles[w.number] = h
		w.err = do(h)
	}
	if w.err != nil {
		f.closeLocked(w.number)
	}
	if w.err != nil && w.draft {
		// The draft may have been renamed before the directory's sync failed. No Sync has confirmed it, so it
		// goes under either name. Otherwise a directory that cannot be synced would gain a file with each try.
		f.removeLocked(func(e entry) bool { return e.number == w.number })
	}
	return w.err
}

// commit makes a draft the good file.
func (w *File) commit(h Handle) error {
	f := w.folder
	if err := w.append(h, []byte(syncMark)); err != nil {
		return err
	}
	delete(f.handles, w.number)
	if err := install(f.disk, h, w.name(), entry{number: w.number}.name()); err != nil {
		return err
	}
	w.draft = false
	f.previous, f.current = f.current, w.number
	for number := range f.handles {
		if number < w.number {
			f.closeLocked(number)
		}
	}
	f.removeLocked(func(e entry) bool { return e.number < w.number && e != entry{number: f.previous} })
	return nil
}
