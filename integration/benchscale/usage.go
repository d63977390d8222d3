package main

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// usage is what the system has given a process.
type usage struct {
	cpu            time.Duration
	resident, peak int // bytes
}

// usageOf reads /proc, and so works on Linux only.
func usageOf(pid int) (u usage, err error) {
	const (
		tick = 10 * time.Millisecond // of the times in stat, on every architecture
		// userField is where they start, counted from after the program's name.
		userField = 11
	)
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return u, err
	}
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system time.Duration
	if _, err := fmt.Sscan(strings.Join(fields[min(userField, len(fields)):], " "), &user, &system); err != nil {
		return u, fmt.Errorf("the CPU time of process %d: %w", pid, err)
	}
	u.cpu = (user + system) * tick

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return u, err
	}
	for name, size := range map[string]*int{"VmRSS:": &u.resident, "VmHWM:": &u.peak} {
		_, value, _ := strings.Cut(string(status), name)
		if _, err := fmt.Sscan(value, size); err != nil {
			return u, fmt.Errorf("%s of process %d: %w", name, pid, err)
		}
		*size <<= 10
	}
	return u, nil
}
