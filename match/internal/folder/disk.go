package folder

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A Disk is one directory. Tests put a simulated one in the place of [Dir].
type Disk interface {
	// Lock makes the directory, and fails if somebody holds the lock of that name.
	Lock(name string) (io.Closer, error)
	List() ([]string, error)
	ReadFile(name string) ([]byte, error)
	// Append opens a file at its end. With create it must be new, and otherwise it must exist.
	Append(name string, create bool) (Handle, error)
	Rename(from, to string) error
	Remove(name string) error
	// SyncNames makes the directory's list of names safe.
	SyncNames() error
}

// A Handle is an open file.
type Handle interface {
	io.WriteCloser
	Sync() error
}

var errLocked = errors.New("another match is using the folder")

// A heldLock is an open file with a lock on it.
type heldLock struct {
	file   *os.File
	unlock func() error
}

func (l heldLock) Close() error { return errors.Join(l.unlock(), l.file.Close()) }

// A Dir is the path of a real directory. Only the user who runs the program may read what a Dir makes, since a world holds players' data.
type Dir string

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// Lock takes a lock that the system lets go when the process ends, however it ends.
func (d Dir) Lock(name string) (io.Closer, error) {
	if !canLock {
		return nil, fmt.Errorf("this platform has no file system with locks: %w", errors.ErrUnsupported)
	}
	if err := makeDir(string(d)); err != nil {
		return nil, err
	}
	held, err := lock(d.path(name))
	if err != nil {
		return nil, &fs.PathError{Op: "lock", Path: d.path(name), Err: err}
	}
	return held, nil
}

// makeDir is os.MkdirAll, and makes each new name safe.
func makeDir(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		_ = syncDir(parent) // Whoever made it may not have.
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

// syncDir returns nil for a directory that can never be synced, because the user may not open it, or because
// its file system does not sync directories.
func syncDir(path string) error {
	dir, err := openDir(path)
	if err == nil {
		err = errors.Join(dir.Sync(), dir.Close())
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || cannotSyncDirs(err) {
		return nil
	}
	return err
}

// List returns the names in the directory.
func (d Dir) List() (names []string, _ error) {
	entries, err := os.ReadDir(string(d))
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names, err
}

// ReadFile is os.ReadFile, and tries again after a transient error.
func (d Dir) ReadFile(name string) (text []byte, _ error) {
	err := retry(func() (err error) { text, err = os.ReadFile(d.path(name)); return err })
	return text, err
}

// Append opens a file at its end, and tries again after a transient error.
func (d Dir) Append(name string, create bool) (Handle, error) {
	flags := os.O_WRONLY // With O_APPEND, Windows withholds the access that FlushFileBuffers asks for.
	if create {
		flags |= os.O_CREATE | os.O_EXCL
	}
	var file *os.File
	err := retry(func() (err error) { file, err = os.OpenFile(d.path(name), flags, 0o600); return err })
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekEnd); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return namedFile{file}, nil
}

// Rename is os.Rename, and tries again after a transient error.
func (d Dir) Rename(from, to string) error {
	return retry(func() error { return os.Rename(d.path(from), d.path(to)) })
}

// Remove is os.Remove. It does not wait for a file that a backup has open, since the next commit removes what is left.
func (d Dir) Remove(name string) error { return os.Remove(d.path(name)) }

// SyncNames syncs the directory.
func (d Dir) SyncNames() error { return syncDir(string(d)) }

// A namedFile's Sync fails once the file has been deleted, since nobody would find what was written.
type namedFile struct{ *os.File }

func (f namedFile) Sync() error {
	if err := f.File.Sync(); err != nil {
		return err
	}
	_, err := os.Stat(f.Name())
	return err
}
