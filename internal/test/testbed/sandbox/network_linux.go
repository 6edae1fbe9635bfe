package sandbox

import (
	"io"
	"net"
	"net/url"

	"cb/internal/test/testbed/rig"
)

// WebPager starts a receiver of webhooks that the host can reach.
func (h *Host) WebPager() *rig.WebPager {
	h.Helper()
	pager := h.rig.WebPager()
	h.Reach(pager.URL)
	return pager
}

// Reach lets the host connect to one of the test's servers on loopback, at the URL that it has.
// Only a host with systemd needs that, since it has a network of its own.
func (h *Host) Reach(server string) {
	h.Helper()
	if !h.ownNetwork {
		return
	}
	parsed, err := url.Parse(server)
	must(h, err)
	var listener net.Listener
	must(h, h.do(func() (err error) {
		listener, err = net.Listen("tcp4", "127.0.0.1:"+parsed.Port())
		return err
	}))
	h.Cleanup(func() { listener.Close() })
	go func() {
		for {
			inner, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(inner, listener.Addr().String())
		}
	}()
}

// relay joins a connection to one on the machine's network, until either ends.
func relay(inner net.Conn, address string) {
	defer inner.Close()
	outer, err := net.Dial("tcp4", address)
	if err != nil {
		return
	}
	go func() {
		defer outer.Close()
		_, _ = io.Copy(outer, inner)
	}()
	_, _ = io.Copy(inner, outer)
}
