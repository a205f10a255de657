//go:build !linux || race

package render

// limitAllocation leaves the limit to watchMemory. Other kernels do not count
// mapped memory, and the race detector maps far more than it uses.
func limitAllocation(uint64) error { return nil }
