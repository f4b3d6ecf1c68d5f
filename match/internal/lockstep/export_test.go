package lockstep

import "time"

// ArrivedAt returns a copy that has come at another time, so that a test can decode a packet once for all peers.
func (d Delivery) ArrivedAt(now time.Time) *Delivery {
	d.arrived = now
	return &d
}
