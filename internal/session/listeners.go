package session

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"strconv"

	"github.com/picket-ha/picket/internal/conf"
)

// Listeners is everything that a host listens on.
type Listeners struct {
	Plain []*net.TCPListener
	// TLS give connections that have finished their handshakes.
	TLS  []net.Listener
	Unix *net.UnixListener // or nil
}

// ListenAll opens the listeners that cfg asks for. It needs
// [conf.Common.OpenTLS] to have run. On an error nothing is left open.
func ListenAll(cfg *conf.Common) (ls Listeners, err error) {
	if cfg.Port != 0 {
		ls.Plain, err = Listen(cfg.Bind, cfg.Port)
	}
	if err == nil && cfg.TLS.Port != 0 {
		var tcp []*net.TCPListener
		tcp, err = Listen(cfg.Bind, cfg.TLS.Port)
		for _, l := range tcp {
			ls.TLS = append(ls.TLS, cfg.TLS.Store.Listen(l))
		}
	}
	if err == nil && cfg.Socket.Path != "" {
		if ls.Unix, err = listenUnix(cfg.Path(cfg.Socket.Path), cfg.Socket); err != nil {
			err = fmt.Errorf("unixsocket: %w", err)
		}
	}
	if err != nil {
		for _, l := range ls.All() {
			l.Close()
		}
		return Listeners{}, err
	}
	return ls, nil
}

// All returns the listeners of every kind.
func (ls Listeners) All() (all []net.Listener) {
	for _, l := range ls.Plain {
		all = append(all, l)
	}
	if ls.Unix != nil {
		all = append(all, ls.Unix)
	}
	return append(all, ls.TLS...)
}

// listenUnix replaces a socket that a dead process left behind, and nothing else.
func listenUnix(path string, s conf.Socket) (*net.UnixListener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			conn.Close()
			return nil, fmt.Errorf("another process listens on %s", path)
		}
		_ = os.Remove(path) // if it stays, listening fails
	}
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	if s.Group != "" {
		err = changeGroup(path, s.Group)
	}
	if err == nil && s.Mode != 0 {
		err = os.Chmod(path, s.Mode)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func changeGroup(path, name string) error {
	group, err := user.LookupGroup(name)
	if err != nil {
		return err
	}
	gid, err := strconv.Atoi(group.Gid)
	if err != nil {
		return err
	}
	return os.Chown(path, -1, gid)
}
