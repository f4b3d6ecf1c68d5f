package main

import (
	"bytes"
	"errors"
	"io"
	"syscall"
	"time"
)

// An output gives up on a reader that takes nothing for a second after an interrupt, such as a
// pager. Otherwise the run could not go on to its save.
type output struct {
	w           io.Writer
	interrupted <-chan struct{}
	givenUp     bool
}

func (o *output) Write(text []byte) (int, error) {
	if o.givenUp {
		return 0, syscall.EPIPE
	}
	text = bytes.Clone(text)
	written := make(chan error, 1)
	go func() {
		_, err := o.w.Write(text)
		written <- err
	}()
	var deadline <-chan time.Time
	for interrupted := o.interrupted; ; {
		select {
		case err := <-written:
			return len(text), err
		case <-interrupted:
			interrupted, deadline = nil, time.After(time.Second)
		case <-deadline:
			o.givenUp = true
			return 0, syscall.EPIPE
		}
	}
}

// unlessReaderLeft passes over the error of a pipe whose reader has had enough.
func unlessReaderLeft(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}
