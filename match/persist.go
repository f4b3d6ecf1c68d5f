package match

// Persist keeps the match in the folder dir, so that the match survives the end of its process. If dir
// already holds a match, Persist first recovers that match. Call Persist once, after setting up a new
// game, and before Lockstep, Record and the first driver call. It needs Game.SetWorld, and returns when
// the match is safe on disk.
//
// Persist creates and locks dir. Except on Windows, only the user who runs the program can read what
// Persist creates. From then on, each input is written at once, and a sync of the disk starts within
// half a second. [Match.Call] and [Match.Sync] wait for that sync. A new file starts every
// Game.FileKeyframes game ticks, so a recovery plays at most about that many. The folder also holds the
// file before the newest one. Close leaves a save in the folder, and unlocks it.
//
// A recovery calls SetWorld with the stored snapshot, and runs the hooks and tasks of the later game
// ticks again, with [Match.Live] false and without frames. It drops whatever was added, sent or
// scheduled before Persist, because that belongs to a new game. A folder of another Version goes
// through Game.Migrate, or is refused. Game.Migrate says how to upgrade safely.
//
// To give a recovered world a new creature or timer, Send an input after Persist, and let its task call
// Add or Schedule. That input comes again at every start. So give the timer a [Key], or each start adds
// a further timer, and ignore gametick.ErrDuplicateID from Add.
//
// The last process may have died with inputs that it had accepted and not yet applied. If those inputs
// are due in the next two game ticks, Persist goes on playing, live, until they are applied. So the old
// inputs cannot surprise your program after Persist has returned. Errors and panics in those game ticks
// go to Config.OnTaskError, or else to log/slog.
//
// Persist can fail in these ways:
//
//   - The error wraps a [*DesyncError] if a recovered game tick has another checksum than it had.
//     Either the game's rules have changed, or the game is not deterministic. Persist has still played
//     every input. The folder is unchanged and stays locked, the match stands still, and Send, GoTo,
//     Reload and Join fail. Call [Match.GoLive] to accept the recovered world, or Close to leave the
//     folder as it was.
//   - A damaged file is refused, and nothing is changed. The error has the file's path, and the game
//     tick at which the match would stand without that file. A half-written end of the file is not
//     damage, and is dropped.
//   - A folder that another match has locked is refused.
//   - The error wraps errors.ErrUnsupported if there is no file system with locks, as on wasm.
//
// On Windows, the match waits up to two seconds for a file that another program has open. If writing
// fails later, or takes ten seconds, one driver call returns [ErrRecording]. You can call the driver
// again, and the match keeps trying to write. While the world cannot be stored, the old file goes on
// growing, Close leaves no save, and one warning is logged.
//
// If a panic breaks off a game tick, the folder has that game tick's inputs but not the game tick, and
// Close returns ErrRecording. If the game plays on after the panic, the folder follows it again from
// the next game tick at the latest. After a rewind, a new file starts only when the match plays on, or
// for Sync or Close.
//
// The peers of a lockstep stop at different game ticks. So after a crash only one peer goes on from its
// folder, and the other peers [Match.Join] that peer.
func (m *handle) Persist(dir string) error { return m.core.Persist(dir) }

// Sync asks for everything so far to be made safe on disk. The channel gets nil once every accepted
// input and every published game tick would survive a crash or a power cut. The inputs from Send and
// Call also keep their order: even after a crash, no later Send comes before them. Calls that overlap
// share one sync of the disk.
//
// Sync fails without [Match.Persist]. While the disk is failing, each Sync tries again, and its channel
// gets [ErrRecording] if that try fails. The inputs are then still applied, but may not survive a
// crash.
//
// Sync usually needs no driver. But after a rewind, a load or a failure, Sync waits for a new file, and
// a new file needs a driver and the values of the jobs of Compute. After Close, Sync tells whether
// everything is safe.
func (m *handle) Sync() <-chan error { return m.core.Sync() }
