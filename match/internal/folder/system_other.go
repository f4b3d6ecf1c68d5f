//go:build !(darwin || dragonfly || freebsd || linux || netbsd || openbsd || windows)

package folder

import (
	"errors"
	"io"
	"os"
	"syscall"
)

const canLock = false

func lock(string) (io.Closer, error)        { return nil, errors.ErrUnsupported }
func openDir(path string) (*os.File, error) { return os.Open(path) }
func cannotSyncDirs(err error) bool         { return errors.Is(err, syscall.EINVAL) }
func isTransient(error) bool                { return false }
