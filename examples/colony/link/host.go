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
	token     string
	wire      *wire     // nil while its player is away
	keptUntil time.Time // if it is away
	streams   int
}

// NewHost starts a lockstep for count players, with every other seat free. A web page may connect
// if this host has served it, by the given name, as localhost, or by an IP address. tell gets news for the screen.
func NewHost(m Match, count, delay int, name string, tell func(string)) (*Host, error) {
	h := &Host{match: m, name: name, tell: tell, seats: make([]seat, count)}
	h.peers = match.Peers{Count: count, Delay: delay, Broadcast: func(p []byte) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.relay(packet, 0, p)
	}}
	err := m.Lockstep(h.peers)
	for free := 1; free < count && err == nil; free++ {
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
	if conn.SetReadLimit(maxRequest); wsjson.Read(ctx, conn, &asked) != nil {
		return
	}
	serve := h.play
	if asked.Watch {
		serve = h.stream
	}
	if refusal := serve(r.Context(), conn, asked.Token); refusal != "" {
		_ = wsjson.Write(ctx, conn, answer{Refusal: refusal})
		_ = conn.Close(websocket.StatusPolicyViolation, refusal)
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

// stream records the match to a spectator. A player who is joining takes no spectator's place.
func (h *Host) stream(ctx context.Context, conn *websocket.Conn, token string) (refusal string) {
	count, limit := &h.spectators, MaxSpectators
	h.mu.Lock()
	if at := h.seatOf(token); at >= 0 {
		count, limit = &h.seats[at].streams, 2
	}
	h.mu.Unlock()
	if !h.take(count, limit) {
		return "there are too many spectators"
	}
	defer h.give(count)
	if wsjson.Write(ctx, conn, answer{}) != nil {
		return ""
	}
	w := websocket.NetConn(ctx, conn, websocket.MessageBinary)
	select {
	case <-conn.CloseRead(ctx).Done(): // the recording ends at its next write
	case err := <-h.match.RecordSoon(w):
		if err == nil {
			_ = w.Close()
		}
	}
	return ""
}

// sit gives a player its seat, or a free one.
func (h *Host) sit(w *wire, token string) (self int, refusal string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if self = h.seatOf(token); self < 0 {
		self = 1 + slices.IndexFunc(h.seats[1:], func(s seat) bool { return s.wire == nil && time.Now().After(s.keptUntil) })
	}
	switch {
	case len(token) < 16:
		return 0, "the token is too short"
	case self == 0:
		return 0, "the game is full"
	case h.seats[self].wire != nil:
		h.seats[self].wire.cut(errors.New("it has connected again"))
		return 0, "the old connection is being dropped"
	}
	h.seats[self].token, h.seats[self].wire = token, w
	return self, ""
}

func (h *Host) play(ctx context.Context, conn *websocket.Conn, token string) (refusal string) {
	w := newWire(ctx, conn)
	defer w.cut(nil)
	self, refusal := h.sit(w, token)
	if refusal != "" {
		return refusal
	}
	h.tell(fmt.Sprintf("player %d has connected", self+1))
	err := wsjson.Write(w.ctx, conn, answer{Count: h.peers.Count, Self: self, Delay: h.peers.Delay})
	if err == nil {
		err = w.run(func(message []byte) error {
			h.mu.Lock()
			defer h.mu.Unlock()
			err := h.match.Receive(self, message[1:])
			if err == nil {
				h.relay(packet, self, message[1:])
			}
			return err
		})
	}

	h.mu.Lock()
	s := &h.seats[self]
	if s.wire, s.keptUntil = nil, time.Now().Add(KeepSeat); websocket.CloseStatus(err) == websocket.StatusNormalClosure {
		s.token, s.keptUntil, err = "", time.Time{}, errors.New("it has left")
	}
	err = errors.Join(err, h.match.Drop(self))
	h.relay(departure, self, nil)
	h.mu.Unlock()
	h.tell(fmt.Sprintf("player %d is dropped: %v", self+1, err))
	return ""
}
