// SPDX-License-Identifier: GPL-2.0-or-later

// Writes a CPU and a heap profile of itself into the current directory.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var kept [][]byte

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

// Small enough to be inlined.
func block(size int) []byte { return make([]byte, size) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func create(path string) *os.File {
	file, err := os.Create(path)
	check(err)
	return file
}

func main() {
	check(pprof.StartCPUProfile(create("cpu.prof")))
	// By both work and time, so that there are samples on a busy machine and on a fast one.
	for start := time.Now(); len(kept) < 20 || time.Since(start) < 300*time.Millisecond; {
		kept = append(kept, block(1<<20+fibonacci(31)%8))
	}
	pprof.StopCPUProfile()
	kept = append([][]byte{}, kept[:10]...)
	runtime.GC()
	check(pprof.WriteHeapProfile(create("heap.prof")))
	runtime.KeepAlive(kept)
}
