package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"

	"github.com/gametick/gametick/match"
)

// A saveFile is replaced in one step. SaveSoon writes once, or not at all.
type saveFile string

func (path saveFile) Write(save []byte) (int, error) {
	target, _ := filepath.EvalSymlinks(string(path)) // "" if there is no file yet
	return len(save), atomic.WriteFile(cmp.Or(target, string(path)), bytes.NewReader(save))
}

// QuickSave saves the colony as it is now. Its channel gets the result.
func (c *Colony) QuickSave(path string) <-chan error { return c.SaveSoon(saveFile(path)) }

// QuickLoad waits for the driver, so call it on a goroutine of its own.
func (c *Colony) QuickLoad(path string) error {
	save, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	f, err := c.open(bytes.NewReader(save))
	if err != nil {
		return err
	}
	return <-c.Reload(f)
}

// open refuses a file of another map, since there is no way to migrate one.
func (c *Colony) open(r io.Reader) (*match.File[[]Unit], error) {
	f, err := match.Open[[]Unit](r)
	if err == nil && f.Version != c.version {
		err = fmt.Errorf("the file is of %.100q, and this is %q", f.Version, c.version)
	}
	return f, err
}
