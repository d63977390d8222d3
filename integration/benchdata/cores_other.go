//go:build !linux

package main

// Only Linux pins threads. Elsewhere everything shares the machine.

func allowedCores() ([]int, error) { return nil, nil }
func pinThread(int, []int) error   { return nil }
func pinSelf([]int) error          { return nil }
