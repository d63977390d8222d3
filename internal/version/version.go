// Package version says which picket this is, and which Redis it stands for.
package version

import (
	"runtime/debug"
	"strings"
	"sync"
)

// Redis is the redis_version that picket reports. Clients choose their
// commands by it.
const Redis = "7.2.4"

// release is set by a release build:
//
//	-ldflags "-X github.com/picket-ha/picket/internal/version.release=1.2.3"
var release string

// String returns picket's own version, without a leading "v": the release, or
// else the module version that the Go toolchain stamped into the binary.
func String() string { return current() }

var current = sync.OnceValue(func() string {
	if release != "" {
		return strings.TrimPrefix(release, "v")
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "0.0.0-dev"
})
