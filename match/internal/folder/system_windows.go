package folder

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

const canLock = true

// Package syscall does not name these errors.
const (
	errorInvalidFunction  = syscall.Errno(1)
	errorSharingViolation = syscall.Errno(32)
	errorLockViolation    = syscall.Errno(33)
)

// Windows ends a lock when its process dies, but may take a moment to do so. The wait for that is short, because
// the usual holder of the lock is a second copy of the game, whose player should be told at once.
const lockPatience = 250 * time.Millisecond

// lock locks one byte far beyond the end of the file, and asks only for read access. So a virus scanner or
// a backup may have the file open, and may read it.
func lock(path string) (io.Closer, error) {
	const share = syscall.FILE_SHARE_READ | syscall.FILE_SHARE_WRITE // nobody may delete the file
	var file *os.File
	err := retry(func() (err error) {
		file, err = createFile(path, syscall.GENERIC_READ, share, syscall.OPEN_ALWAYS, syscall.FILE_ATTRIBUTE_NORMAL)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = retryUpTo(lockPatience, func() error { return callOnLockByte("LockFile", file) })
	if err == nil {
		return heldLock{file, func() error { return callOnLockByte("UnlockFile", file) }}, nil
	}
	if errors.Is(err, errorLockViolation) {
		err = errLocked
	}
	return nil, errors.Join(err, file.Close())
}

// callOnLockByte calls LockFile or UnlockFile for the byte at 4 GiB. LockFile takes the same lock as
// LockFileEx with the flags for "exclusive" and "fail immediately". It has no pointer among its arguments, so the call needs no unsafe.
func callOnLockByte(function string, file *os.File) error {
	const offsetLow, offsetHigh, lengthLow, lengthHigh = 0, 1, 1, 0
	proc := syscall.NewLazyDLL("kernel32.dll").NewProc(function)
	if ok, _, err := proc.Call(file.Fd(), offsetLow, offsetHigh, lengthLow, lengthHigh); ok == 0 {
		return err
	}
	return nil
}

// openDir asks for write access, which FlushFileBuffers needs and os.Open does not give.
func openDir(path string) (*os.File, error) {
	const share = syscall.FILE_SHARE_READ | syscall.FILE_SHARE_WRITE | syscall.FILE_SHARE_DELETE
	dir, err := createFile(path, syscall.GENERIC_READ|syscall.GENERIC_WRITE, share, syscall.OPEN_EXISTING, syscall.FILE_FLAG_BACKUP_SEMANTICS)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return dir, nil
}

func createFile(path string, access, share, disposition, flags uint32) (*os.File, error) {
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	handle, err := syscall.CreateFile(name, access, share, nil, disposition, flags, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(handle), path), nil
}

// cannotSyncDirs reports whether err says that the file system does not sync directories, as an SMB share does not.
func cannotSyncDirs(err error) bool { return errors.Is(err, errorInvalidFunction) }

// isTransient reports whether err may only mean that another program has the file open, or has locked it, for
// a moment. The first three errors are those that the go command's package robustio waits out.
func isTransient(err error) bool {
	return errors.Is(err, errorSharingViolation) || errors.Is(err, syscall.ERROR_ACCESS_DENIED) ||
		errors.Is(err, syscall.ERROR_FILE_NOT_FOUND) || errors.Is(err, errorLockViolation)
}
