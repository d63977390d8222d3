package group

// CauseDisk is a master that cannot store writes.
const CauseDisk Cause = "disk"
