package netns

import (
	"fmt"
	"os"
	"runtime"
	"sync"

	"github.com/vishvananda/netlink"
	ns "github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// namespace is an anonymous network namespace, held open by a descriptor.
type namespace struct {
	links *netlink.Handle

	// mu keeps fd from being closed, and its number reused, under a caller
	// who is about to enter it.
	mu sync.RWMutex
	fd ns.NsHandle
}

func newNamespace() (*namespace, error) {
	n := &namespace{fd: ns.None()}
	unshare := func() (err error) {
		n.fd, err = ns.New()
		return err
	}
	err := visit(unshare, func() (err error) {
		if n.links, err = netlink.NewHandle(unix.NETLINK_ROUTE); err != nil {
			return err
		}
		_, err = n.raise("lo")
		return err
	})
	if err != nil {
		n.close()
		return nil, fmt.Errorf("creating a namespace: %w", err)
	}
	return n, nil
}

// do runs f on a thread inside the namespace. Sockets and processes that f
// creates stay there; goroutines that it starts do not.
func (n *namespace) do(f func() error) error {
	return visit(func() error {
		n.mu.RLock()
		defer n.mu.RUnlock()
		return ns.Set(n.fd)
	}, f)
}

// visit moves the calling thread with enter, runs f, and moves it back. The
// thread is reused rather than ended, because the end of a thread sends the
// parent-death signal to every process that was forked from it.
func visit(enter, f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := ns.Get()
	if err != nil {
		return err
	}
	defer home.Close()
	// Entering a namespace can be allowed where coming back is not.
	if err := ns.Set(home); err != nil {
		return err
	}
	defer func() {
		if err := ns.Set(home); err != nil {
			panic("netns: a thread cannot return to its own namespace: " + err.Error())
		}
	}()
	if err := enter(); err != nil {
		return err
	}
	return f()
}

// raise brings the named link up.
func (n *namespace) raise(name string) (netlink.Link, error) {
	link, err := n.links.LinkByName(name)
	if err != nil {
		return nil, err
	}
	return link, n.links.LinkSetUp(link)
}

// sysctl sets net.ipv4.<name> in this namespace alone.
func (n *namespace) sysctl(name, value string) error {
	return n.do(func() error { return os.WriteFile("/proc/sys/net/ipv4/"+name, []byte(value), 0) })
}

func (n *namespace) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.links != nil {
		n.links.Close()
	}
	if n.fd.IsOpen() {
		_ = n.fd.Close()
	}
}
