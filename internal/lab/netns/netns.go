// Package netns gives processes on one machine a network of their own, in
// which any direction between any two of them can be cut.
//
// Each [Host] is a Linux network namespace with one link to a router, which is
// a namespace too. A cut is a routing rule there that discards packets and
// tells nobody, as a failed switch does. The namespaces have no names and no
// link to the machine's own, so nothing outside them changes, and the kernel
// removes them with the last process that uses them, however that ends.
//
// No outside program is needed. Without root, see [Reexec].
package netns

import (
	"errors"
	"fmt"
)

// ErrUnavailable is wrapped by every error that means that this system, or
// this user, cannot have a [Network].
var ErrUnavailable = errors.New("network namespaces are not available")

// MaxHosts is how many hosts one [Network] holds.
const MaxHosts = 250

// Check reports whether this process can build a network and cut it, by doing
// so.
func Check() error {
	n, err := New()
	if err != nil {
		return err
	}
	defer n.Close()
	h, err := n.AddHost()
	if err == nil {
		err = n.Cut(h, h)
	}
	if err != nil {
		return unavailable(err)
	}
	return nil
}

func unavailable(cause error) error {
	return fmt.Errorf("%w: %w", ErrUnavailable, cause)
}
