package config

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/session"
)

func seconds(p *time.Duration, least int64) conf.Value {
	return conf.Duration(p, time.Second, least, math.MaxInt32)
}

// pinned is a setting that always has the same value. It takes the arguments
// that are harmless, and refuses others with the cause.
func pinned(value, cause string, harmless func(string) bool) conf.Value {
	return conf.Checked(&value, func(s string) (string, error) {
		if !harmless(s) {
			return "", errors.New(cause)
		}
		return value, nil
	})
}

func is(word string) func(string) bool {
	return func(s string) bool { return strings.EqualFold(s, word) }
}

func announcedHost(host string) (string, error) {
	if host == "" {
		return "", nil
	}
	_, err := group.NewAddr(host, "1")
	return host, err
}

// ParseMaster reads the arguments of REPLICAOF. NO ONE is the zero address.
// Redis takes port 0, which makes a replica of nobody.
func ParseMaster(host, port string) (group.Addr, error) {
	if strings.EqualFold(host, "no") && strings.EqualFold(port, "one") {
		return group.Addr{}, nil
	}
	if port == "0" {
		addr, err := group.NewAddr(host, "1")
		return group.Addr{Host: addr.Host}, err
	}
	return group.NewAddr(host, port)
}

func master(p *group.Addr) conf.Value {
	return conf.Value{
		Words: true,
		Get: func() []string {
			if p.IsZero() {
				return nil
			}
			return []string{p.Host, strconv.Itoa(p.Port)}
		},
		Set: func(args []string) error {
			if len(args) != 2 {
				return conf.ErrArity
			}
			addr, err := ParseMaster(args[0], args[1])
			if err == nil {
				*p = addr
			}
			return err
		},
	}
}

// OutputLimit bounds the bytes that wait for one client. A client is closed
// when they pass Hard, or stay above Soft for SoftFor. Zero is no bound.
type OutputLimit struct {
	Hard, Soft int64
	SoftFor    time.Duration
}

// OutputLimits is client-output-buffer-limit.
type OutputLimits struct{ Normal, Replica, PubSub OutputLimit }

// For returns the limit for a type of client. A master counts as normal.
func (l *OutputLimits) For(t session.Type) *OutputLimit {
	switch t {
	case session.Replica:
		return &l.Replica
	case session.PubSub:
		return &l.PubSub
	}
	return &l.Normal
}

func (l *OutputLimits) value() conf.Value {
	return conf.Value{Words: true, Set: l.set, Get: func() (args []string) {
		for _, class := range []string{"normal", "slave", "pubsub"} {
			t, _ := session.ParseType(class)
			limit := l.For(t)
			args = append(args, class, strconv.FormatInt(limit.Hard, 10), strconv.FormatInt(limit.Soft, 10),
				strconv.Itoa(int(limit.SoftFor/time.Second)))
		}
		return args
	}}
}

// set changes only the classes that args name.
func (l *OutputLimits) set(args []string) error {
	const perClass = 4
	if len(args) == 0 || len(args)%perClass != 0 {
		return conf.ErrArity
	}
	next := *l
	for ; len(args) > 0; args = args[perClass:] {
		t, ok := session.ParseType(args[0])
		if !ok || t == session.Master {
			return errors.New("the class must be normal, replica or pubsub")
		}
		limit := next.For(t)
		for i, value := range []conf.Value{
			conf.Memory(&limit.Hard, 0, math.MaxInt64), conf.Memory(&limit.Soft, 0, math.MaxInt64), seconds(&limit.SoftFor, 0),
		} {
			if err := value.Set(args[i+1 : i+2]); err != nil {
				return err
			}
		}
	}
	*l = next
	return nil
}
