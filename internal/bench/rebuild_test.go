package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Each program has a place for an edit, and the first one only links the library.
const (
	linksOnly = `func main() { fmt.Println(%d, gametick.Do("task", func() error { return nil }).Name()) }`

	withALoop = `type World struct{ X []float64 }
func main() {
	l, _ := gametick.New(gametick.Game[World, int]{}, gametick.Config{})
	fmt.Println(%d, l.Add(1, func(t *gametick.Turn[World, int]) error { t.Emit(1); return nil }), l.GameTick())
}`

	withAMatch = `import "github.com/gametick/gametick/match"
type World struct{ X []float64 }
func main() {
	m, _ := match.New(match.Game[World, int, string]{}, gametick.Config{})
	fmt.Println(%d, m.Add(1, func(t *gametick.Turn[World, int]) error { t.Emit(1); return nil }), m.SendAt(0, "go"), m.GameTick())
}`
)

// rebuilder returns a function that edits a program, builds it, and returns the CPU time of that.
func rebuilder(b *testing.B, program string) func() time.Duration {
	dir := b.TempDir()
	return func() time.Duration {
		const head = "package main\nimport \"fmt\"\nimport \"github.com/gametick/gametick\"\n"
		source := filepath.Join(dir, "main.go")
		require.NoError(b, os.WriteFile(source, fmt.Appendf(nil, head+program, time.Now().UnixNano()), 0o600))
		build := exec.CommandContext(b.Context(), "go", "build", "-o", filepath.Join(dir, "game"), source)
		out, err := build.CombinedOutput()
		require.NoError(b, err, "%s", out)
		return build.ProcessState.UserTime() + build.ProcessState.SystemTime()
	}
}

// The base only links the library.
func BenchmarkRebuild(b *testing.B) {
	for _, c := range []struct{ name, program string }{{"Loop", withALoop}, {"Match", withAMatch}} {
		b.Run(c.name, func(b *testing.B) {
			subject, base := rebuilder(b, c.program), rebuilder(b, linksOnly)
			subject() // so that the library itself is compiled
			base()
			var times, ratios []float64
			for b.Loop() {
				took := subject()
				times, ratios = append(times, float64(took)), append(ratios, float64(took)/float64(base()))
			}
			slices.Sort(times)
			slices.Sort(ratios)
			b.ReportMetric(times[len(times)/2], "ns/op")
			b.ReportMetric(ratios[len(ratios)/2], "x-base")
		})
	}
}
