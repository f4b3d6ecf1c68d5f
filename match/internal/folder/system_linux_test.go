package folder_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/match/internal/folder"
)

func TestALockThatASignalInterruptsIsTriedAgain(t *testing.T) {
	dir, calls := t.TempDir(), 0
	held, err := folder.LockWith(func(fd, how int) error {
		if calls++; calls%3 != 0 {
			return syscall.EINTR
		}
		return syscall.Flock(fd, how)
	}, filepath.Join(dir, "gametick.lock"))
	require.NoError(t, err)
	_, err = folder.Open(folder.Dir(dir))
	require.ErrorContains(t, err, "another match is using the folder")
	assert.NoError(t, held.Close())
}

func TestAFileSystemWithoutLocksIsUnsupported(t *testing.T) {
	for _, errno := range []error{syscall.ENOLCK, syscall.ENOTSUP, syscall.ENOSYS} {
		_, err := folder.LockWith(func(int, int) error { return errno }, filepath.Join(t.TempDir(), "gametick.lock"))
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.ErrorIs(t, err, errno)
	}
}

// /proc stands in for exFAT and SMB here, since it gives the same answer.
func TestADirectoryWhoseFileSystemCannotSyncItCountsAsSynced(t *testing.T) {
	dir, err := os.Open("/proc")
	require.NoError(t, err)
	if err = errors.Join(dir.Sync(), dir.Close()); !errors.Is(err, syscall.EINVAL) {
		t.Skip("a sync of /proc gives", err)
	}
	assert.NoError(t, folder.Dir("/proc").SyncNames())
}

func TestAFolderCanBeMadeInAParentThatCannotBeRead(t *testing.T) {
	parent := t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(parent), 0o711))
	require.NoError(t, os.Chmod(parent, 0o333))
	defer func() { assert.NoError(t, os.Chmod(parent, 0o700)) }()
	if os.Geteuid() == 0 { // Root may read anything, so this thread uses the files as the user "nobody".
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		require.NoError(t, syscall.Setfsuid(65534))
		defer func() { assert.NoError(t, syscall.Setfsuid(0)) }()
	}
	_, readErr := os.ReadDir(parent)
	if _, statErr := os.Stat(parent); readErr == nil || statErr != nil {
		t.Skip("the test cannot make such a parent here:", statErr)
	}

	c := new(counter)
	require.NoError(t, c.run(t, folder.Dir(filepath.Join(parent, "zone")), 1))
	assert.Equal(t, 1, c.synced)
	assert.NoError(t, c.folder.Close())
}
