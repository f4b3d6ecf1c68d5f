package link

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"golang.org/x/net/netutil"

	"github.com/gametick/gametick/match"
)

// A Host is peer 0, and the relay for the others.
type Host struct {
	match Match
	peers match.Peers
	name  string
	tell  func(string)

	mu                      sync.Mutex // it puts all packets and departures in one order
	seats                   []seat
	connections, spectators int
}

type seat struct {
	token         string
	wire          *wire     // nil while its player is away
	reservedUntil time.Time // if it is away
}

// Serve is NewHost with a server on an address, until ctx ends. Unless web is empty, that also serves the files of this folder.
func Serve(ctx context.Context, m Match, peers match.Peers, address, web string, tell func(string)) (*Host, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	name, _, _ := net.SplitHostPort(address)
	h, err := NewHost(m, peers, name, tell)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	mux := http.NewServeMux()
	mux.Handle(Path, h)
	if web != "" {
		mux.Handle("/", http.FileServer(http.Dir(web)))
	}
	server := &http.Server{Handler: mux, ReadTimeout: DropAfter, WriteTimeout: 10 * time.Minute, MaxHeaderBytes: 8 << 10} // a websocket has neither timeout
	server.BaseContext = func(net.Listener) context.Context { return ctx }                                                // Close leaves websockets open
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(netutil.LimitListener(listener, maxSockets)) }()
	return h, nil
}

// NewHost starts a lockstep with the Count, Delay and MaxDelay of peers, and every other seat free. A web page may connect
// if this host has served it, by the given name, as localhost, or by an IP address. tell gets news for the screen.
func NewHost(m Match, peers match.Peers, name string, tell func(string)) (*Host, error) {
	h := &Host{match: m, peers: peers, name: name, tell: tell, seats: make([]seat, peers.Count)}
	h.peers.Self, h.peers.Broadcast = 0, func(p []byte) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.relay(packet, 0, p)
	}
	err := m.Lockstep(h.peers)
	for free := 1; free < peers.Count && err == nil; free++ {
		err = m.Drop(free)
	}
	return h, err
}

// relay needs h.mu.
func (h *Host) relay(kind byte, from int, p []byte) {
	message := append([]byte{kind, byte(from)}, p...)
	for i, s := range h.seats {
		if i != from && s.wire != nil {
			s.wire.send(message)
		}
	}
}

// Kick ends a player's connection. It comes back by itself, with the host's world.
func (h *Host) Kick(peer int, why error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w := h.seats[peer].wire; w != nil {
		w.cut(why)
	}
}

// Wait gives the spectators a few seconds to take the end of the recording. Call it after the match's Close.
func (h *Host) Wait() {
	watched := func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.spectators > 0
	}
	for start := time.Now(); watched() && time.Since(start) < DropAfter; {
		time.Sleep(10 * time.Millisecond)
	}
}

// ServeHTTP takes a connection, and returns when that ends.
func (h *Host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !h.trusts(r) {
		http.Error(w, "a foreign page may not connect", http.StatusForbidden)
		return
	}
	if !h.take(&h.connections, MaxConnections) {
		http.Error(w, "there are too many connections", http.StatusServiceUnavailable)
		return
	}
	defer h.give(&h.connections)
	conn, err := websocket.Accept(w, r, nil) // it refuses an Origin other than the Host
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	var asked request
	ctx, cancel := context.WithTimeout(r.Context(), DropAfter)
	defer cancel()
	conn.SetReadLimit(maxRequest)
	if wsjson.Read(ctx, conn, &asked) != nil {
		return
	}
	serve := h.play
	if asked.Watch {
		serve = h.stream
	}
	if refusal := serve(r.Context(), conn, asked.Token); refusal != nil {
		_ = wsjson.Write(ctx, conn, answer{Refusal: refusal.Error()})
		_ = conn.Close(websocket.StatusPolicyViolation, refusal.Error())
	}
}

// trusts refuses a page whose own name has been pointed at this machine.
func (h *Host) trusts(r *http.Request) bool {
	name := (&url.URL{Host: r.Host}).Hostname()
	return r.Header.Get("Origin") == "" || net.ParseIP(name) != nil || strings.EqualFold(name, "localhost") || strings.EqualFold(name, h.name)
}

func (h *Host) take(count *int, limit int) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if *count >= limit {
		return false
	}
	*count++
	return true
}

func (h *Host) give(count *int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*count--
}

// seatOf needs h.mu.
func (h *Host) seatOf(token string) int {
	return slices.IndexFunc(h.seats, func(s seat) bool {
		return s.token != "" && subtle.ConstantTimeCompare([]byte(s.token), []byte(token)) == 1
	})
}

// stream records the match to a spectator. A player who is joining takes no spectator's
// place, and its stream ends with its wire.
func (h *Host) stream(ctx context.Context, conn *websocket.Conn, token string) (refusal error) {
	count, limit, who := &h.spectators, MaxSpectators, "spectators"
	h.mu.Lock()
	if at := h.seatOf(token); at >= 0 && h.seats[at].wire != nil {
		w := h.seats[at].wire
		ctx, count, limit, who = w.ctx, &w.streams, 1, "streams for this player"
	}
	h.mu.Unlock()
	if !h.take(count, limit) {
		return fmt.Errorf("there are too many %s", who)
	}
	defer h.give(count)
	if wsjson.Write(ctx, conn, answer{}) != nil {
		return nil //nolint:nilerr // nobody is there to be refused
	}
	w := newWire(ctx, conn)
	ended := h.match.RecordSoon(w)
	go func() {
		select {
		case <-w.ctx.Done(): // the recording ends at its next write
		case err := <-ended:
			if err != nil {
				w.cut(err)
			} else {
				w.send([]byte{end})
			}
		}
	}()
	_ = w.run(func(byte, []byte) error { return nil }) // until the spectator says goodbye, or goes silent
	return nil
}

// sit gives a player its seat, or a free one.
func (h *Host) sit(w *wire, token string) (self int, refusal error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if self = h.seatOf(token); self < 0 {
		self = 1 + slices.IndexFunc(h.seats[1:], func(s seat) bool { return s.wire == nil && time.Now().After(s.reservedUntil) })
	}
	switch {
	case len(token) < 16:
		return 0, errors.New("the token is too short")
	case self == 0:
		return 0, errors.New("the game is full")
	case h.seats[self].wire != nil:
		h.seats[self].wire.cut(errors.New("it has connected again"))
		return 0, errors.New("the old connection is being dropped")
	}
	h.seats[self].token, h.seats[self].wire = token, w
	return self, nil
}

func (h *Host) play(ctx context.Context, conn *websocket.Conn, token string) (refusal error) {
	w := newWire(ctx, conn)
	defer w.cut(nil)
	self, refusal := h.sit(w, token)
	if refusal != nil {
		return refusal
	}
	h.tell(fmt.Sprintf("player %d has connected", self+1))
	err := wsjson.Write(w.ctx, conn, answer{Count: h.peers.Count, Self: self, Delay: h.peers.Delay, MaxDelay: h.peers.MaxDelay})
	if err == nil {
		err = w.run(func(_ byte, body []byte) error { return h.receive(self, body) })
	}
	h.tell(fmt.Sprintf("player %d is dropped: %v", self+1, h.drop(self, err)))
	return nil
}

// receive passes a packet on, unless the match refuses it.
func (h *Host) receive(from int, p []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.match.Receive(from, p); err != nil {
		return err
	}
	h.relay(packet, from, p)
	return nil
}

// drop takes why a player's connection has ended, and returns what to tell of it.
func (h *Host) drop(peer int, why error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	// A browser says that it is going away when its page is closed or reloaded.
	if status := websocket.CloseStatus(why); errors.Is(why, errGoodbye) || status == websocket.StatusNormalClosure || status == websocket.StatusGoingAway {
		h.seats[peer], why = seat{}, errGoodbye
	} else {
		h.seats[peer] = seat{token: h.seats[peer].token, reservedUntil: time.Now().Add(KeepSeat)}
	}
	h.relay(departure, peer, nil)
	return errors.Join(why, h.match.Drop(peer))
}
