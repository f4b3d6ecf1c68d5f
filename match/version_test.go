package match_test

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match"
)

func TestAGameThatWouldLoseItsWorldIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	save := saveAt(t, 3, 0)
	noPublish, noSetWorld := new(game).rules(), new(game).rules()
	noPublish.Publish, noSetWorld.SetWorld = nil, nil
	_, err := match.New(noPublish, gametick.Config{})
	assert.ErrorContains(t, err, "Game.Publish is nil")
	_, err = match.New(noSetWorld, gametick.Config{})
	assert.NoError(t, err, "a game may only ever be recorded")
	for _, open := range []opener{match.Load[world, int64, order], match.Replay[world, int64, order]} {
		f := openWorld(t, bytes.NewReader(save))
		_, err = open(f, noPublish, gametick.Config{})
		assert.ErrorContains(t, err, "Game.Publish is nil")
		_, err = open(f, noSetWorld, gametick.Config{})
		assert.ErrorContains(t, err, "Game.SetWorld is nil")
		m, err := open(f, new(game).rules(), gametick.Config{})
		require.NoError(t, err, "the File is not used up")
		require.NoError(t, m.Close())
	}
	noSetWorld.FileKeyframes = -1
	_, err = match.New(noSetWorld, gametick.Config{})
	assert.ErrorContains(t, err, "Game.FileKeyframes is -1")
}

var errNewer = errors.New("the file is of a newer version")

// purse returns a game that counts coins in Version 1, and cents in Version 2.
func purse(money *int, version string, migrates bool) match.Game[int, int, int] {
	rules := worldless[int](ignore[int])
	rules.Initial, rules.Version = *money, version
	rules.Publish, rules.SetWorld = func(gametick.Tick) int { return *money }, func(w int) { *money = w }
	if migrates {
		rules.Migrate = func(from string, coins int) (int, error) {
			if from > version {
				return 0, errNewer
			}
			return 100 * coins, nil
		}
	}
	return rules
}

func TestAFileOfAnotherVersionGoesThroughMigrateOrIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		from, to string
		migrates bool
		want     int
		refusal  string
	}{
		{"1", "2", true, 200, ""}, {"", "2", true, 200, ""}, {"2", "2", true, 2, ""}, {"", "2", false, 2, ""}, {"1", "", false, 2, ""},
		{"1", "2", false, 5, `has Game.Version "1", and this game has "2"; set Game.Migrate`},
		{"2", "1", false, 5, `has Game.Version "2", and this game has "1"`},
		{"2", "1", true, 5, `Game.Migrate, from Version "2" to "1": the file is of a newer version`},
	} {
		var save bytes.Buffer
		dir, money := t.TempDir(), 2
		old, err := match.New(purse(&money, c.from, false), gametick.Config{})
		require.NoError(t, errors.Join(err, old.Persist(dir), old.GameTick(), old.Save(&save), old.Close()))
		open := func() *match.File[int] {
			f, err := match.Open[int](bytes.NewReader(save.Bytes()))
			require.NoError(t, err)
			return f
		}
		for name, take := range map[string]func(*match.Match[int, int, int]) error{
			"Load": func(*match.Match[int, int, int]) error {
				_, err := match.Load(open(), purse(&money, c.to, c.migrates), gametick.Config{})
				return err
			},
			"Reload": func(m *match.Match[int, int, int]) error {
				loaded := m.Reload(open())
				return errors.Join(m.GameTick(), <-loaded)
			},
			"Persist": func(m *match.Match[int, int, int]) error { return m.Persist(dir) },
		} {
			money = 5
			m, err := match.New(purse(&money, c.to, c.migrates), gametick.Config{})
			require.NoError(t, err)
			before := contents(t, dir)
			if err := take(m); c.refusal == "" {
				assert.NoError(t, err, "%s: %+v", name, c)
			} else {
				assert.ErrorContains(t, err, c.refusal, "%s: %+v", name, c)
				assert.Equal(t, before, contents(t, dir))
			}
			require.NoError(t, errors.Join(m.GameTick(), m.Close()))
			assert.Equal(t, c.want, money, "%s: %+v", name, c)
		}
		if c.refusal == "" {
			m, err := match.New(purse(&money, c.to, c.migrates), gametick.Config{})
			require.NoError(t, errors.Join(err, m.Persist(dir), m.Close()))
			assert.Equal(t, c.want, money, "a folder is migrated once")
		}
	}
}

func TestMigrateIsToldThatItCannotAddACreatureOrATimer(t *testing.T) {
	t.Parallel()
	var save bytes.Buffer
	dir := t.TempDir()
	old, err := match.New(purse(new(int), "1", false), gametick.Config{})
	require.NoError(t, errors.Join(err, old.Persist(dir), old.Save(&save), old.Close()))
	f, err := match.Open[int](&save)
	require.NoError(t, err)
	for _, take := range []func(*match.Match[int, int, int]) error{
		func(m *match.Match[int, int, int]) error { return m.Persist(dir) },
		func(m *match.Match[int, int, int]) error {
			loaded := m.Reload(f)
			return errors.Join(m.GameTick(), <-loaded)
		},
	} {
		var m *match.Match[int, int, int]
		var refusals []error
		rules := purse(new(int), "2", false)
		rules.Migrate = func(_ string, coins int) (int, error) {
			refusals = []error{m.Schedule(1, 7), m.Add(1, func(*gametick.Turn[int, int]) error { return nil })}
			return coins, nil
		}
		m, err = match.New(rules, gametick.Config{})
		require.NoError(t, errors.Join(err, take(m), m.Close()))
		require.Len(t, refusals, 2)
		for _, refusal := range refusals {
			assert.ErrorContains(t, refusal, "Game.Migrate can change only the snapshot")
		}
	}
}

func TestARecoveryThatDiffersAfterAnUpgradeNamesTheSafeWay(t *testing.T) {
	bubble(t, func(t *testing.T) {
		dir, money := t.TempDir(), 2
		old, err := match.New(purse(&money, "1", false), gametick.Config{})
		require.NoError(t, errors.Join(err, old.Persist(dir), old.GameTick(), <-old.Sync()))
		crashed := folderWith(t, contents(t, dir)[firstFile])
		require.NoError(t, old.Close())

		upgraded, err := match.New(purse(&money, "2", true), gametick.Config{})
		require.NoError(t, err)
		assert.ErrorContains(t, upgraded.Persist(crashed), "let the old Version open and Close the folder first")
		require.NoError(t, upgraded.Close())
		for _, version := range []string{"1", "2"} {
			m, err := match.New(purse(&money, version, true), gametick.Config{})
			require.NoError(t, errors.Join(err, m.Persist(crashed), m.Close()))
		}
		assert.Equal(t, 200, money)
	})
}

// hoard plays three game ticks in a kept folder. With a tax, it gives the recovered world a repeating timer that calls that function.
func hoard[W any](t *testing.T, dir, version string, world W, migrate func(string, W) (W, error), tax func(*W)) W {
	var m *match.Match[W, int, string]
	m, err := match.New(match.Game[W, int, string]{
		Game:     gametick.Game[W, int]{Initial: world, Publish: func(gametick.Tick) W { return world }},
		SetWorld: func(w W) { world = w }, Version: version, Migrate: migrate,
		Apply: func(in match.Input[string]) gametick.Task {
			return gametick.Do(in.Value, func() error {
				if in.Value == "set the timer" {
					return m.Schedule(1, "tax", match.Every(1), match.Key("tax"))
				}
				tax(&world)
				return nil
			})
		},
	}, gametick.Config{})
	require.NoError(t, errors.Join(err, m.Persist(dir)))
	if tax != nil {
		_, err = m.Send("set the timer")
	}
	require.NoError(t, errors.Join(err, m.GameTick(), m.GameTick(), m.GameTick(), m.Close()))
	return world
}

func TestAnUpgradeCanRemoveAFieldAndGiveTheOldWorldATimer(t *testing.T) {
	t.Parallel()
	type (
		v1 struct{ Coins int }
		v2 struct {
			Coins int `json:",omitzero"`
			Cents int
		}
		v3 struct{ Cents int }
	)
	dir := t.TempDir()
	hoard(t, dir, "1", v1{2}, nil, nil)
	hoard(t, dir, "2", v2{}, func(_ string, old v2) (v2, error) { return v2{Cents: 100 * old.Coins}, nil }, nil)
	keep, tax := func(_ string, old v3) (v3, error) { return old, nil }, func(w *v3) { w.Cents-- }
	assert.Equal(t, v3{198}, hoard(t, dir, "3", v3{}, keep, tax))
	assert.Equal(t, v3{195}, hoard(t, dir, "3", v3{}, keep, tax), "the Key keeps a second start from doubling the timer")
}

func TestReplayAndJoinNeverMigrate(t *testing.T) {
	t.Parallel()
	var file bytes.Buffer
	old, err := match.New(purse(new(int), "1", false), gametick.Config{})
	require.NoError(t, errors.Join(err, old.Record(&file), old.GameTick(), old.Close()))
	f, err := match.Open[int](bytes.NewReader(file.Bytes()))
	require.NoError(t, err)
	_, err = match.Replay(f, purse(new(int), "2", true), gametick.Config{})
	assert.ErrorContains(t, err, `the recording has Game.Version "1"`)
	m, err := match.New(purse(new(int), "2", true), gametick.Config{})
	require.NoError(t, err)
	assert.ErrorContains(t, <-m.Join(io.MultiReader(&file), twoPeers), `the recording has Game.Version "1"`)
}
