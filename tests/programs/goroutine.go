// SPDX-License-Identifier: GPL-2.0-or-later

// Spins for a while in a goroutine, in a function that has no frame.
package main

import "time"

//go:noinline
func leaf(sum uint64) uint64 {
	for i := uint64(0); i < 100000; i++ {
		sum = sum*3 + i
	}
	return sum
}

//go:noinline
func worker(done chan uint64) {
	var sum uint64
	for start := time.Now(); time.Since(start) < 700*time.Millisecond; {
		sum = leaf(sum)
	}
	done <- sum
}

func main() {
	done := make(chan uint64)
	go worker(done)
	<-done
}
