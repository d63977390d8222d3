package heap

import (
	"fmt"
	"os"
)

// Resident returns the process's resident memory, or 0 without /proc.
func Resident() int64 {
	var size, pages int64
	if text, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(text), &size, &pages) // an error leaves 0
	}
	return pages * int64(os.Getpagesize())
}
