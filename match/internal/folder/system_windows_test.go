package folder_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/match/internal/folder"
)

const readAndWrite = syscall.FILE_SHARE_READ | syscall.FILE_SHARE_WRITE

// scan keeps a file open for a while, as a virus scanner or a backup does. Others may use the file only as share allows.
func scan(t *testing.T, path string, share uint32, length time.Duration) {
	name, err := syscall.UTF16PtrFromString(path)
	require.NoError(t, err)
	handle, err := syscall.CreateFile(name, syscall.GENERIC_READ, share, nil, syscall.OPEN_EXISTING, 0, 0)
	require.NoError(t, err)
	closed := make(chan error, 1)
	time.AfterFunc(length, func() { closed <- syscall.CloseHandle(handle) })
	t.Cleanup(func() { assert.NoError(t, <-closed) })
}

// A scannedDir has a scanner that opens each file for 50 ms, just before the file is renamed, read or opened again.
type scannedDir struct {
	folder.Dir
	t *testing.T
}

func (d scannedDir) scan(name string, share uint32) {
	scan(d.t, filepath.Join(string(d.Dir), name), share, 50*time.Millisecond)
}

func (d scannedDir) Rename(from, to string) error {
	d.scan(from, readAndWrite)
	return d.Dir.Rename(from, to)
}

func (d scannedDir) ReadFile(name string) ([]byte, error) {
	d.scan(name, 0)
	return d.Dir.ReadFile(name)
}

func (d scannedDir) Append(name string, create bool) (folder.Handle, error) {
	if !create {
		d.scan(name, syscall.FILE_SHARE_READ)
	}
	return d.Dir.Append(name, create)
}

func TestAScannerThatOpensEachFileBreaksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, c := scannedDir{folder.Dir(t.TempDir()), t}, new(counter)
		for run := 1; run <= 2; run++ {
			require.NoError(t, c.run(t, dir, 12))
			assert.Equal(t, 12*run, c.synced)
			require.NoError(t, c.folder.Close())
		}
	})
}

func TestReplaceWaitsTwoSecondsForAFileThatIsOpen(t *testing.T) {
	for length, want := range map[time.Duration]string{1900 * time.Millisecond: "new", time.Minute: "old"} {
		synctest.Test(t, func(t *testing.T) {
			dir, start := t.TempDir(), time.Now()
			path := filepath.Join(dir, "save")
			require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
			scan(t, path, readAndWrite, length)

			err := folder.Replace(path, []byte("new"))
			assert.Equal(t, want == "old", err != nil, err)
			assert.InDelta(t, 2, time.Since(start).Seconds(), 0.1)
			text, _ := os.ReadFile(path)
			assert.Equal(t, want, string(text))
			names, _ := folder.Dir(dir).List()
			assert.Equal(t, []string{"save"}, names)
		})
	}
}

func TestAReaderOfTheLockFileIsNoMatch(t *testing.T) {
	for share, length := range map[uint32]time.Duration{syscall.FILE_SHARE_READ: time.Hour, readAndWrite: time.Hour, 0: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, "gametick.lock")
			require.NoError(t, os.WriteFile(path, nil, 0o600))
			scan(t, path, share, length)

			f, err := folder.Open(folder.Dir(dir))
			require.NoError(t, err)
			start := time.Now()
			_, err = folder.Open(folder.Dir(dir))
			require.ErrorContains(t, err, "another match is using the folder")
			assert.Less(t, time.Since(start), time.Second/2)
			assert.NoError(t, f.Close())
		})
	}
}

func TestAFolderCanBeCopiedWhileItIsInUse(t *testing.T) {
	dir, backup, c := t.TempDir(), t.TempDir(), new(counter)
	require.NoError(t, c.run(t, folder.Dir(dir), 3))
	require.NoError(t, os.CopyFS(backup, os.DirFS(dir)))
	require.NoError(t, c.folder.Close())

	f, err := folder.Open(folder.Dir(backup))
	require.NoError(t, err)
	_, text, err := f.Read()
	require.NoError(t, err)
	assert.Equal(t, 3, strings.Count(string(text), "the number"))
	assert.NoError(t, f.Close())
}
