package folder

import (
	"errors"
	"io"
	"os"
	"syscall"
)

const canLock = true

const errorSharingViolation = syscall.Errno(32)

// lock opens the file with a share mode of 0. CreateFile then refuses everybody else until the handle
// is closed, as it is when the process ends.
func lock(path string) (io.Closer, error) {
	file, err := createFile(path, 0, syscall.OPEN_ALWAYS, syscall.FILE_ATTRIBUTE_NORMAL)
	if errors.Is(err, errorSharingViolation) {
		err = errLocked
	}
	return file, err
}

// openDir asks for write access, which FlushFileBuffers needs and os.Open does not give.
func openDir(path string) (*os.File, error) {
	const shareAll = syscall.FILE_SHARE_READ | syscall.FILE_SHARE_WRITE | syscall.FILE_SHARE_DELETE
	dir, err := createFile(path, shareAll, syscall.OPEN_EXISTING, syscall.FILE_FLAG_BACKUP_SEMANTICS)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return dir, nil
}

func createFile(path string, share, disposition, flags uint32) (*os.File, error) {
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	handle, err := syscall.CreateFile(name, syscall.GENERIC_READ|syscall.GENERIC_WRITE, share, nil, disposition, flags, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(handle), path), nil
}
