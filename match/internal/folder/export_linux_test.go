package folder

import "io"

// LockWith takes the lock with a flock of the test's own.
func LockWith(flock func(fd, how int) error, path string) (io.Closer, error) {
	return lockWith(flock, path)
}
