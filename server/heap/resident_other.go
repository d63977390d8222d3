//go:build !linux

package heap

// Resident returns what the Go runtime holds, which is most of the process's
// resident memory.
func Resident() int64 { return Read().Held }
