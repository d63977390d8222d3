package server

// RunOn is [Run] with the data files on another disk.
var RunOn = runOn
