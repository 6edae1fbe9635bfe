package testbed

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
)

// Link is the network between callers and a server. It can be slow, and lose messages.
type Link struct {
	listener net.Listener
	delay    time.Duration

	server            atomic.Pointer[Redis]
	rule              atomic.Pointer[func(Message) Fate]
	requests, scripts atomic.Int64
}

// Message is a request, or the reply to one, on its way over a link.
type Message struct {
	Script int // which of the link's scripts it is, from 1; 0 for a handshake
	Reply  bool
}

// Fate is what a link does with a message.
type Fate int

// A message is passed on, or lost with its connection, or lost without a word.
const (
	Pass Fate = iota
	Cut
	Swallow
)

// StartLink listens on loopback. Each round trip through it takes the delay.
func StartLink(t testing.TB, server *Redis, delay time.Duration) *Link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { listener.Close() })
	l := &Link{listener: listener, delay: delay}
	l.LeadTo(server)
	l.Rule(func(Message) Fate { return Pass })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(client)
		}
	}()
	return l
}

// URL is the server, by way of the link, as a store.
func (l *Link) URL() string { return "redis://" + l.listener.Addr().String() }

// LeadTo sends new connections to another server, as a change in the DNS would.
func (l *Link) LeadTo(server *Redis) { l.server.Store(server) }

// Rule sets what decides each message's fate. It is called from many goroutines, and the
// message waits for it.
func (l *Link) Rule(rule func(Message) Fate) { l.rule.Store(&rule) }

// Requests counts all the requests so far, those of handshakes too.
func (l *Link) Requests() int { return int(l.requests.Load()) }

// Scripts counts the requests so far that ran a script.
func (l *Link) Scripts() int { return int(l.scripts.Load()) }

func (l *Link) carry(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("unix", l.server.Load().Socket)
	if err != nil {
		return
	}
	defer server.Close()
	requests, replies := bufio.NewReader(client), bufio.NewReader(server)
	forward := func(m Message, data []byte, to net.Conn) bool {
		time.Sleep(l.delay / 2)
		fate := (*l.rule.Load())(m)
		if fate == Swallow {
			_, _ = io.Copy(io.Discard, client) // until the caller gives up
		}
		if fate != Pass {
			return false
		}
		_, err := to.Write(data)
		return err == nil
	}
	for data := new(bytes.Buffer); copyValue(data, requests) == nil; data.Reset() {
		var m Message
		l.requests.Add(1)
		if bytes.Contains(data.Bytes(), []byte("\r\neval\r\n")) {
			m.Script = int(l.scripts.Add(1))
		}
		if !forward(m, data.Bytes(), server) {
			return
		}
		data.Reset()
		m.Reply = true
		if copyValue(data, replies) != nil || !forward(m, data.Bytes(), client) {
			return
		}
	}
}

// copyValue copies one value of the server's protocol, RESP2.
func copyValue(to *bytes.Buffer, from *bufio.Reader) error {
	line, err := from.ReadBytes('\n')
	if err != nil {
		return err
	}
	to.Write(line)
	size, _ := strconv.Atoi(string(bytes.TrimSpace(line[1:]))) // only strings and arrays have one
	if line[0] == '$' && size >= 0 {
		_, err = io.CopyN(to, from, int64(size+len("\r\n")))
	}
	for ; line[0] == '*' && size > 0 && err == nil; size-- {
		err = copyValue(to, from)
	}
	return err
}
