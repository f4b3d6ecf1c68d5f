package folder_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/match/internal/folder"
	"github.com/gametick/gametick/match/internal/folder/simdisk"
)

// A counter keeps the numbers from 0 on, a line each. A new file starts with all of them.
type counter struct {
	folder          *folder.Folder
	file            *folder.File
	written, synced int
}

func line(n int) string { return fmt.Sprintf("the number %d, in a line of several sectors.\n", n) }

// count returns how many numbers a folder has, and checks that none is missing or doubled.
func count(t *testing.T, f *folder.Folder) (n int, _ error) {
	_, text, err := f.Read()
	for l := range strings.Lines(string(text)) {
		switch {
		case l == "\n":
		case l == line(n), l+"\n" == line(n):
			n++
		default:
			require.True(t, strings.HasPrefix(line(n), l), "only the end may be torn: %q", text)
		}
	}
	return n, err
}

// run goes on from what the disk has, with a new file at every fifth number and after a failure.
func (c *counter) run(t *testing.T, disk folder.Disk, steps int) (err error) {
	if c.folder, err = folder.Open(disk); err != nil {
		return err
	}
	if c.written, err = count(t, c.folder); err != nil {
		return err
	}
	c.file = nil
	for step := range steps {
		text := line(c.written)
		if c.written++; c.file == nil || step%5 == 0 {
			c.file, text = c.folder.Create(), ""
			for n := range c.written {
				text += line(n)
			}
		}
		if _, err = io.WriteString(c.file, text); err == nil && step%3 != 1 {
			if err = c.file.Sync(); err == nil {
				c.synced = c.written
			}
		}
		if err != nil {
			c.file = nil
		}
	}
	return err
}

func (c *counter) survives(t *testing.T, disk *simdisk.Disk, seed uint64) {
	for cut := range uint64(3) {
		f, err := folder.Open(disk.PowerCut(seed*3 + cut))
		require.NoError(t, err)
		n, err := count(t, f)
		require.NoError(t, err)
		require.GreaterOrEqual(t, n, c.synced, "seed %d", seed)
	}
}

// The power is cut before each call of each run, in which each call in turn is the first to fail.
func TestWhatWasSyncedSurvivesAPowerCutWhateverFails(t *testing.T) {
	plain := simdisk.New(0)
	require.NoError(t, new(counter).run(t, plain, 13))
	calls, _ := plain.Calls()
	require.Greater(t, calls, 40)
	for _, fault := range []error{simdisk.ErrBroken, simdisk.ErrFull} {
		for _, lasts := range []int{1, 7, 1000} {
			for first := range calls {
				seed := uint64(first*1000 + lasts)
				c, disk := new(counter), simdisk.New(seed)
				disk.Before = func(call int) error {
					if c.survives(t, disk, seed+uint64(call)); call >= first && call < first+lasts {
						return fault
					}
					return nil
				}
				_ = c.run(t, disk, 13) // it may end in a failure

				// The next process reads what was never synced, and then loses its power too.
				next := disk.Kill(seed)
				next.Before = func(call int) error { c.survives(t, next, seed+uint64(call)); return nil }
				require.NoError(t, c.run(t, next, 1))
				require.NoError(t, c.folder.Close())
				names, err := next.List()
				require.NoError(t, err)
				require.LessOrEqual(t, len(names), 2, "the drafts have gone, and all older files but one")
				require.NotContains(t, strings.Join(names, " "), ".new")
			}
		}
	}
}

func TestTheSimulatedDiskLosesWhatWasNotSynced(t *testing.T) {
	disk := simdisk.New(0)
	h, err := disk.Append("a", true)
	require.NoError(t, err)
	_, err = io.WriteString(h, strings.Repeat("x", 100))
	require.NoError(t, err)
	seen := map[string]bool{}
	for seed := range uint64(100) {
		text, err := disk.PowerCut(seed).ReadFile("a")
		seen["no name"] = seen["no name"] || err != nil
		seen["short"] = seen["short"] || err == nil && len(text) < 100
		seen["a later part before an earlier"] = seen["a later part before an earlier"] || strings.Contains(string(text), "\x00x")
	}
	assert.Equal(t, map[string]bool{"no name": true, "short": true, "a later part before an earlier": true}, seen)
}

func TestAFileThatIsReplacedOrClosedWritesNothing(t *testing.T) {
	disk := simdisk.New(0)
	f, err := folder.Open(disk)
	require.NoError(t, err)
	slow, newer, unfinished := f.Create(), f.Create(), f.Create()
	for _, w := range []*folder.File{slow, newer, unfinished} {
		_, err = io.WriteString(w, line(0))
		require.NoError(t, err)
	}
	require.NoError(t, newer.Sync())
	require.NoError(t, slow.Sync())
	require.NoError(t, f.Close())
	require.NoError(t, f.Close())
	require.ErrorIs(t, unfinished.Sync(), os.ErrClosed)
	names, _ := disk.List()
	assert.Equal(t, []string{"gametick-000000000002.jsonl"}, names)
}

func TestARealFolderIsMadeAndLockedAndOtherFilesStay(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "zones", "7")
	c := new(counter)
	require.NoError(t, c.run(t, folder.Dir(dir), 1))
	_, err := folder.Open(folder.Dir(dir))
	require.ErrorContains(t, err, "another match is using the folder")
	require.NoError(t, c.folder.Close())

	others := []string{"gametick-1.jsonl", "gametick-000000000001.jsonl.bak", "gametick-+00000000009.jsonl", "notes.new", "000000000009"}
	for _, name := range others {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o600))
	}
	require.NoError(t, c.run(t, folder.Dir(dir), 12))
	assert.Equal(t, 13, c.synced)
	names, _ := folder.Dir(dir).List()
	assert.ElementsMatch(t, append(others, "gametick.lock", "gametick-000000000003.jsonl", "gametick-000000000004.jsonl"), names)
	require.NoError(t, c.folder.Close())

	_, err = folder.Open(folder.Dir(filepath.Join(dir, "notes.new")))
	assert.ErrorContains(t, err, "notes.new")
}

// An unsyncedDisk fails each sync of its names.
type unsyncedDisk struct{ folder.Disk }

func (unsyncedDisk) SyncNames() error { return simdisk.ErrBroken }

func TestFilesDoNotPileUpWhileTheDirectoryCannotBeSynced(t *testing.T) {
	disk, c := simdisk.New(0), new(counter)
	require.NoError(t, c.run(t, disk, 1))
	require.NoError(t, c.folder.Close())
	for range 3 {
		f, err := folder.Open(unsyncedDisk{disk})
		require.NoError(t, err)
		for range 120 {
			file := f.Create()
			_, err = io.WriteString(file, line(0))
			require.NoError(t, err)
			require.ErrorIs(t, file.Sync(), simdisk.ErrBroken)
		}
		names, _ := disk.List()
		assert.Equal(t, []string{"gametick-000000000001.jsonl"}, names)
		require.NoError(t, f.Close())
	}
}
