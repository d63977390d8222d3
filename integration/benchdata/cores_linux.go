package main

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// allowedCores returns the cores on which this program may run.
func allowedCores() (cores []int, err error) {
	var set unix.CPUSet
	err = unix.SchedGetaffinity(0, &set)
	for core := 0; len(cores) < set.Count(); core++ {
		if set.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores, err
}

// pinThread keeps a thread, and what it starts, to cores. 0 is the calling one.
func pinThread(id int, cores []int) error {
	var set unix.CPUSet
	for _, core := range cores {
		set.Set(core)
	}
	return unix.SchedSetaffinity(id, &set)
}

// pinSelf keeps this whole program to cores.
func pinSelf(cores []int) error {
	threads, err := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if err := pinThread(id, cores); err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
	return err
}
