package link

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/gametick/gametick/match"
)

// dial returns a wire that says goodbye when ctx ends.
func dial(ctx context.Context, address string, asked request) (_ *wire, got answer, err error) {
	dialing, cancel := context.WithTimeout(ctx, DropAfter)
	defer cancel()
	conn, _, err := websocket.Dial(dialing, "ws://"+address+Path, nil) //nolint:bodyclose // Dial sees to that
	if err != nil {
		return nil, got, err
	}
	if err = wsjson.Write(dialing, conn, asked); err == nil {
		err = wsjson.Read(dialing, conn, &got)
	}
	if err == nil && got.Refusal != "" {
		err = fmt.Errorf("the host says %.100q", got.Refusal)
	}
	if err != nil {
		hangUp(conn)
		return nil, got, err
	}
	w := newWire(context.WithoutCancel(ctx), conn)
	stop := context.AfterFunc(ctx, w.sayGoodbye)
	context.AfterFunc(w.ctx, func() { stop(); hangUp(conn) })
	return w, got, nil
}

func (w *wire) sayGoodbye() {
	w.send([]byte{goodbye})
	time.AfterFunc(time.Second, func() { w.cut(errGoodbye) }) // if the host has not closed the connection by then
}

// hangUp leaves it to the host to close a browser's connection, which that does after a goodbye or a silence. In a
// browser, Close waits with a lock that the callback for an error needs, and so a broken connection would freeze the page.
func hangUp(conn *websocket.Conn) {
	if runtime.GOOS != "js" {
		_ = conn.CloseNow()
	}
}

// Watch returns the recording of a host's match, from now on. It ends with ctx.
func Watch(ctx context.Context, address string) (io.Reader, error) { return watch(ctx, address, "") }

// watch takes the text in as it comes, since a browser drops what is unread when a connection closes.
func watch(ctx context.Context, address, token string) (io.Reader, error) {
	w, _, err := dial(ctx, address, request{Token: token, Watch: true})
	if err != nil {
		return nil, err
	}
	s, whole := &stream{parts: make(chan []byte, maxQueued)}, false
	go func() {
		err := w.run(func(kind byte, body []byte) error {
			if kind == end {
				whole = true
				w.sayGoodbye()
			}
			select {
			case s.parts <- body:
			case <-ctx.Done():
			}
			return nil
		})
		if s.err = io.EOF; !whole {
			s.err = fmt.Errorf("%w: %w", io.ErrUnexpectedEOF, err)
		}
		close(s.parts)
	}()
	return s, nil
}

type stream struct {
	parts  chan []byte
	err    error // It is set before parts is closed.
	unread []byte
}

func (s *stream) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		part, open := <-s.parts
		if !open {
			return 0, s.err
		}
		s.unread = part
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// Play joins a host's match, and joins it again whenever the connection breaks, until ctx ends.
// seated is told the player's number each time that it plays, and tell gets news for the screen.
func Play(ctx context.Context, m Match, address string, seated func(self int), tell func(string)) {
	g := &guest{match: m, address: address, token: rand.Text(), seated: seated}
	for ctx.Err() == nil {
		if err := g.play(ctx); ctx.Err() == nil {
			tell(fmt.Sprint("connecting again: ", err))
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

type guest struct {
	match          Match
	address, token string
	seated         func(self int)
}

func (g *guest) play(ctx context.Context) error {
	w, got, err := dial(ctx, g.address, request{Token: g.token})
	if err != nil {
		return err
	}
	defer w.cut(nil)

	watching, stopWatching := context.WithCancel(w.ctx)
	defer stopWatching()
	recording, err := watch(watching, g.address, g.token)
	if err != nil {
		return err
	}
	joined := g.match.Join(recording, match.Peers{Count: got.Count, Self: got.Self, Delay: got.Delay, MaxDelay: got.MaxDelay, Broadcast: func(p []byte) {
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
				g.seated(got.Self)
			}
		}
	}()
	return w.run(func(kind byte, body []byte) error {
		switch {
		case len(body) == 0:
			return errors.New("the host has sent nonsense")
		case kind == departure:
			return g.match.Drop(int(body[0]))
		}
		return g.match.Receive(int(body[0]), body[1:])
	})
}
