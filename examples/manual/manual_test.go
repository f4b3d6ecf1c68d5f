// Package manual_test keeps the README and docs/ true to the code.
package manual_test

import (
	"cmp"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func files(t *testing.T, patterns ...string) map[string]string {
	all := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			all[filepath.ToSlash(path)] = strings.ReplaceAll(string(text), "\r\n", "\n")
		}
	}
	return all
}

func pages(t *testing.T) map[string]string {
	return files(t, "../../README.md", "../../docs/*.md", "../terrarium/species/README.md")
}

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

func TestEverySnippetComesFromCodeThatCompiles(t *testing.T) {
	var code []string
	for _, text := range files(t, "*_test.go", "../hello/main.go", "../colony/*.go", "../colony/sim/*.go", "../../example_test.go",
		"../../gameticktest/*_test.go", "../../match/example_test.go", "../rooms/*.go", "../arcade/*.go", "../server/*.go", "../snake/*.go") {
		code = append(code, squeeze(text))
	}
	compiled, found := strings.Join(code, "\n"), 0
	for page, text := range pages(t) {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			found++
			assert.True(t, strings.Contains(compiled, squeeze(block[1])), "%s has a snippet that is not in the code:\n%s", page, block[1])
		}
	}
	assert.Positive(t, found)
}

// The program in a package comment is put in a file, and must compile.
func TestThePackageCommentsProgramCompiles(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("the test binary runs where Go is not installed")
	}
	for _, path := range []string{"../../doc.go", "../../match/doc.go"} {
		program := regexp.MustCompile(`(?s)//\tfunc main.*?\n//\t}\n`).FindString(files(t, path)[path])
		require.NotEmpty(t, program)
		source := filepath.Join(t.TempDir(), "main.go")
		head := `package main; import ("context"; "errors"; "fmt"; "log"; "time"; "github.com/gametick/gametick"; "github.com/gametick/gametick/match")
		var _, _, _ = time.Second, match.ErrEnd, errors.Join` + "\n"
		require.NoError(t, os.WriteFile(source, []byte(head+strings.ReplaceAll(program, "//\t", "")), 0o600))
		out, err := exec.CommandContext(t.Context(), "go", "build", "-o", os.DevNull, source).CombinedOutput()
		assert.NoError(t, err, "%s: %s", path, out)
	}
}

func TestEveryLinkToASectionLeadsToAHeading(t *testing.T) {
	notInAnchor := regexp.MustCompile(`[^a-z0-9 -]`)
	for page, text := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#([^)]+)\)`).FindAllStringSubmatch(text, -1) {
			target := path.Join(path.Dir(page), cmp.Or(link[1], path.Base(page)))
			var anchors []string
			for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(files(t, target)[target], -1) {
				anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
			}
			assert.Contains(t, anchors, link[2], page)
		}
	}
}

func TestEveryLinkLeadsToAFile(t *testing.T) {
	for page, text := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[#)]`).FindAllStringSubmatch(goBlock.ReplaceAllString(text, ""), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), link[1]))
			assert.NoError(t, err, page)
		}
	}
}
