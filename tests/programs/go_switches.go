// SPDX-License-Identifier: GPL-2.0-or-later

// Spends a while in each of the ways that Go has of leaving a goroutine's stack.
package main

// static volatile long sink;
// __attribute__((noinline)) static void c_leaf(void) { for (int i = 0; i < 1000000; i++) sink++; }
// __attribute__((noinline)) static void c_warm(void) { for (int i = 0; i < 2000000; i++) sink--; }
import "C"

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"
)

//go:noinline
func callC() { C.c_leaf() }

//go:noinline
func walkStack() {
	var callers [32]uintptr
	for i := 0; i < 200; i++ {
		runtime.Callers(0, callers[:])
	}
}

//go:noinline
func deep(more int) int {
	var room [64]int
	room[more%64] = more
	if more == 0 {
		return 0
	}
	return deep(more-1) + room[3]
}

//go:noinline
func grow(done chan int) { done <- deep(30) }

//go:noinline
func growStack() {
	done := make(chan int)
	for i := 0; i < 20; i++ {
		go grow(done)
		<-done
	}
}

//go:noinline
func readClock() {
	for i := 0; i < 1000; i++ {
		time.Now()
	}
}

//go:noinline
func takeSignals() {
	for i := 0; i < 20; i++ {
		syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGURG)
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// Waits until the parent process, which is the profiler, has caught up and sleeps.
func awaitReader() {
	for naps := 0; naps < 5; time.Sleep(60 * time.Millisecond) {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", os.Getppid()))
		naps++
		if !strings.Contains(string(stat), ") S ") {
			naps = 0
		}
	}
}

func main() {
	for _, work := range []func(){warmUp, callC, walkStack, growStack, readClock, takeSignals} {
		for start := cpuTime(); cpuTime()-start < 700*time.Millisecond; {
			work()
		}
		awaitReader()
	}
}

// Gives the reader time to meet the program.
//
//go:noinline
func warmUp() {
	C.c_warm()
	time.Sleep(time.Millisecond)
}
