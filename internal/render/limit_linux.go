//go:build !race

package render

import "syscall"

// limitAllocation has the kernel refuse an allocation so large that watchMemory would see it too late.
func limitAllocation(bytes uint64) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Cur, bytes)
	return syscall.Setrlimit(syscall.RLIMIT_DATA, &limit)
}
