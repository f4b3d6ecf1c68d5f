//go:build darwin || dragonfly || freebsd || linux || netbsd || openbsd

package folder

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

const canLock = true

// lock uses flock(2). On Linux, macOS and the BSDs that lock belongs to the open file, so the lock ends when
// the process dies, and a second Open in the same process is refused too. A lock of fcntl(2) would allow a second Open.
func lock(path string) (io.Closer, error) { return lockWith(syscall.Flock, path) }

// lockWith takes flock as an argument, so that tests can make flock fail.
func lockWith(flock func(fd, how int) error, path string) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the path
	}
	set := func(how int) error {
		for {
			if err := flock(int(file.Fd()), how); !errors.Is(err, syscall.EINTR) {
				return err
			}
		}
	}
	err = set(syscall.LOCK_EX | syscall.LOCK_NB)
	switch {
	case err == nil:
		// A child process that is being started shares the open file for a moment, so closing alone may not unlock it.
		return heldLock{file, func() error { return set(syscall.LOCK_UN) }}, nil
	case errors.Is(err, syscall.EWOULDBLOCK):
		err = errLocked
	case errors.Is(err, syscall.ENOLCK): // NFS answers this if it has no lock daemon.
		err = fmt.Errorf("%w: %w", err, errors.ErrUnsupported)
	}
	return nil, errors.Join(err, file.Close())
}

func openDir(path string) (*os.File, error) { return os.Open(path) }

// cannotSyncDirs reports whether err says that the file system does not sync directories, as exFAT and
// SMB may not. PostgreSQL ignores the same two errors.
func cannotSyncDirs(err error) bool {
	return errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EBADF)
}

// isTransient is always false, because an open file is in nobody's way on these systems.
func isTransient(error) bool { return false }
