package stock

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/internal/group"
)

const (
	helloFields = 8
	maxIDLen    = 64
	// MaxEpoch leaves room to count on in the signed numbers of replies.
	MaxEpoch = 1 << 62
)

// Hello is the message by which stock sentinels find each other and spread the
// master's address.
type Hello struct {
	Addr group.Addr
	ID   string
	// Epoch is the sender's current-epoch: that of the latest election it knows.
	Epoch  uint64
	Group  string
	Master group.Announcement
	// Picket marks a picket sentinel's. Its epoch has a leading zero, which stock
	// sentinels read past and never write.
	Picket bool
}

// String returns the message.
func (h Hello) String() string {
	mark := ""
	if h.Picket {
		mark = "0"
	}
	return fmt.Sprintf("%s,%d,%s,%s%d,%s,%s,%d,%d", h.Addr.Host, h.Addr.Port, h.ID, mark, h.Epoch,
		h.Group, h.Master.Addr.Host, h.Master.Addr.Port, h.Master.Epoch)
}

// ParseHello reports false for any other message.
func ParseHello(payload string) (Hello, bool) {
	if strings.Count(payload, ",") != helloFields-1 {
		return Hello{}, false
	}
	f := strings.Split(payload, ",")
	addr, errAddr := group.NewAddr(f[0], f[1])
	master, errMaster := group.NewAddr(f[5], f[6])
	epoch, isEpoch := parseEpoch(f[3])
	configEpoch, isConfigEpoch := parseEpoch(f[7])
	if errAddr != nil || errMaster != nil || !isEpoch || !isConfigEpoch || !IsID(f[2]) {
		return Hello{}, false
	}
	return Hello{
		Addr: addr, ID: f[2], Epoch: epoch, Group: f[4],
		Master: group.Announcement{Addr: master, Epoch: configEpoch},
		Picket: len(f[3]) > 1 && f[3][0] == '0',
	}, true
}

func parseEpoch(s string) (uint64, bool) {
	n, err := strconv.ParseUint(s, 10, 64)
	return n, err == nil && n <= MaxEpoch
}

// IsID reports whether s could be a sentinel's id, and stand as one word in an event.
func IsID(s string) bool {
	return s != "" && s != "*" && len(s) <= maxIDLen && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}
