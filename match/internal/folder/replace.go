package folder

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// install gives a draft its name, so that a crash leaves either all of it there, or what was there before. It closes h.
func install(disk Disk, h Handle, draft, name string) error {
	err := h.Sync()
	_ = h.Close() // Windows renames no open file. What matters has been synced.
	if err == nil {
		err = disk.Rename(draft, name)
	}
	if err == nil {
		err = disk.SyncNames()
	}
	return err
}

// Replace makes text the content of the file at path, in one step or not at all. It follows
// symbolic links, and keeps the permissions of the old file.
func Replace(path string, text []byte) error {
	dir, name, err := resolve(path)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o666)
	old, err := os.Lstat(dir.path(name))
	if err == nil {
		if mode = old.Mode(); !mode.IsRegular() {
			return &fs.PathError{Op: "replace", Path: path, Err: errors.New("it is not a regular file")}
		}
	}
	draft := "." + prefix + rand.Text() + draftExtra
	file, err := os.OpenFile(dir.path(draft), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm())
	if err != nil {
		return &fs.PathError{Op: "replace", Path: path, Err: errors.Unwrap(err)}
	}
	if old != nil {
		_ = file.Chmod(mode.Perm()) // The umask may have taken some away. Not every file system has permissions.
	}
	return fill(dir, file, text, draft, name)
}

// fill writes an empty draft and installs it. After an error it removes the draft.
func fill(disk Disk, h Handle, text []byte, draft, name string) error {
	_, err := h.Write(text)
	if err == nil {
		err = install(disk, h, draft, name)
	}
	if err != nil {
		_ = h.Close()
		_ = retry(func() error { // Nobody would remove this draft later.
			if err := disk.Remove(draft); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return nil
		})
	}
	return err
}

// resolve follows the symbolic links of a path, also to a file that does not exist yet.
func resolve(path string) (_ Dir, name string, _ error) {
	const maxLinks = 40 // Links may form a loop. The caller then finds a link, and refuses it.
	for links := 0; ; links++ {
		dir, name := filepath.Split(path)
		dir, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return "", "", err
		}
		path, err = os.Readlink(filepath.Join(dir, name))
		if err != nil || links == maxLinks {
			return Dir(dir), name, nil
		}
		if !filepath.IsAbs(path) {
			path = dir + string(filepath.Separator) + path // Join would resolve ".." before the links
		}
	}
}
