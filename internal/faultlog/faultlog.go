// Package faultlog is what happens to a fault if the game has no OnFault.
package faultlog

import (
	"context"
	"log/slog"
)

// Log keeps what a creature wrote in attributes, which slog quotes. The stack may be nil.
func Log(creature uint64, tick string, err error, stack []byte, removed bool) {
	attrs := []slog.Attr{slog.Uint64("creature", creature), slog.String("tick", tick), slog.Any("err", err)}
	if stack != nil {
		attrs = append(attrs, slog.String("stack", string(stack)))
	}
	level, message := slog.LevelWarn, "gametick: creature is losing turns"
	if removed {
		level, message = slog.LevelError, "gametick: creature removed"
	}
	slog.LogAttrs(context.Background(), level, message, attrs...)
}
