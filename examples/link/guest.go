package link

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/gametick/gametick/match"
)

// Path is where a host takes connections.
const Path = "/link"

func dial(ctx context.Context, address string, asked request) (conn *websocket.Conn, got answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, DropAfter)
	defer cancel()
	if conn, _, err = websocket.Dial(ctx, "ws://"+address+Path, nil); err != nil { //nolint:bodyclose // Dial sees to that
		return nil, got, err
	}
	if err = wsjson.Write(ctx, conn, asked); err == nil {
		err = wsjson.Read(ctx, conn, &got)
	}
	if err == nil && got.Refusal != "" {
		err = fmt.Errorf("the host says %.100q", got.Refusal)
	}
	if err != nil {
		hangUp(conn)
	}
	return conn, got, err
}

// hangUp ends a connection without a goodbye. A browser would refuse the code that CloseNow
// uses, and stay connected.
func hangUp(conn *websocket.Conn) {
	const broken = 4000 // the first code that is left to applications
	go func() { _ = conn.Close(broken, "") }()
}

// Watch returns the recording of a host's match, from now on. It ends with ctx.
func Watch(ctx context.Context, address string) (io.Reader, error) { return watch(ctx, address, "") }

func watch(ctx context.Context, address, token string) (io.Reader, error) {
	conn, _, err := dial(ctx, address, request{Token: token, Watch: true})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { hangUp(conn) })
	return websocket.NetConn(ctx, conn, websocket.MessageBinary), nil
}

// Play joins a host's match, and joins it again whenever the connection breaks, until ctx ends.
// seated is told the player's number each time that it plays, and tell gets news for the screen.
func Play(ctx context.Context, m Match, address string, seated func(self int), tell func(string)) {
	for token := rand.Text(); ctx.Err() == nil; {
		err := playOnce(ctx, m, address, token, seated)
		if ctx.Err() == nil {
			tell(fmt.Sprint("connecting again: ", err))
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func playOnce(ctx context.Context, m Match, address, token string, seated func(self int)) error {
	conn, got, err := dial(ctx, address, request{Token: token})
	if err != nil {
		return err
	}
	// The wire outlives ctx for a goodbye, which frees the seat.
	w := newWire(context.WithoutCancel(ctx), conn)
	defer context.AfterFunc(ctx, func() { _ = conn.Close(websocket.StatusNormalClosure, "") })()
	defer func() { w.cut(nil); hangUp(conn) }()

	watching, stopWatching := context.WithCancel(w.ctx)
	defer stopWatching()
	recording, err := watch(watching, address, token)
	if err != nil {
		return err
	}
	joined := m.Join(recording, match.Peers{Count: got.Count, Self: got.Self, Delay: got.Delay, Broadcast: func(p []byte) {
		w.send(append([]byte{packet}, p...))
	}})
	go func() {
		select {
		case <-w.ctx.Done():
		case err := <-joined:
			stopWatching()
			if err != nil {
				w.cut(err)
			} else {
				seated(got.Self)
			}
		}
	}()
	return w.run(func(message []byte) error {
		switch {
		case len(message) < 2:
			return errors.New("the host has sent nonsense")
		case message[0] == departure:
			return m.Drop(int(message[1]))
		}
		return m.Receive(int(message[1]), message[2:])
	})
}
