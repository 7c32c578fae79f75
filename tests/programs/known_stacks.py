# SPDX-License-Identifier: GPL-2.0-or-later
"""usage: known_stacks.py SECONDS PART...

Runs each part for so much CPU time, or sleeps as long. It runs under Python 2.7 and 3. Each line
that calls a Python function says which, so that a test can check every step of every stack.
"""

import ctypes
import os
import sys
import threading
import time

DEPTH = 600
cpu_time = getattr(time, "process_time", None) or time.clock


def spin(rounds=20000):
    total = 0
    while rounds:
        total, rounds = total + rounds % 7, rounds - 1
    return total


def inner():
    return spin()  # calls spin


def plain():
    inner()  # calls inner
    spin(10000)  # calls spin


class Shape(object):
    def __init__(self):
        self.area = spin()  # calls spin

    def __getitem__(self, key):
        return spin()  # calls spin


def numbers():
    for _ in range(3):
        yield spin(5000)  # calls spin


def methods():
    shape = Shape()  # calls __init__
    shape[0]  # calls __getitem__
    sum(numbers())  # calls numbers


def closures():
    def first():
        return spin(1000)  # calls spin

    def second():
        return spin(1000)  # calls spin

    first()  # calls first
    second()  # calls second


def compare(left, right):
    spin(2000)  # calls spin
    return left[0] - right[0]


INTEGER = ctypes.POINTER(ctypes.c_int)
COMPARE = ctypes.CFUNCTYPE(ctypes.c_int, INTEGER, INTEGER)(compare)
qsort = ctypes.CDLL(None).qsort
EIGHT = ctypes.c_int * 8


def through_c():
    qsort(EIGHT(5, 1, 7, 3, 8, 2, 6, 4), 8, 4, COMPARE)  # calls compare


def descend(depth):
    if depth:
        return descend(depth - 1)  # calls descend
    return spin(400000)  # calls spin


def deep():
    descend(DEPTH)  # calls descend


def make(letter):
    """The code is freed after each call, and the next is alike in size, so it takes its place."""
    names = {"spin": spin}
    source = "def made_%s():\n    return spin(100000)\n" % letter
    eval(compile(source, "<%s>" % letter, "exec"), names)  # calls <module>
    return names.pop("made_" + letter)


def evaluated():
    make("a")()  # calls make made_a
    make("b")()  # calls make made_b
    make("c")()  # calls make made_c


def repeat(work, seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        work()  # calls plain methods closures through_c deep evaluated in_child in_thread


def in_child():
    spin()  # calls spin


def forked(seconds):
    if not os.fork():
        repeat(in_child, seconds)  # calls repeat
        os._exit(0)
    os.wait()


def in_thread():
    spin()  # calls spin


def worker(seconds, done):
    """It stays, so that even a reader that is far behind can ask for its name."""
    repeat(in_thread, seconds)  # calls repeat
    done.release()
    time.sleep(3600)


def threads(seconds):
    names = "first worker of the pool", b"zweiter Flei\xc3\x9fige \xe2\x9c\x93"
    names = [name if isinstance(name, str) else name.decode() for name in names]
    done = threading.Semaphore(0)
    for name in names:
        thread = threading.Thread(target=worker, args=(seconds, done), name=name)
        thread.daemon = True
        thread.start()
    for _ in names:
        done.acquire()


def nap(seconds):
    began = time.time()
    time.sleep(seconds)
    return time.time() - began


def short_chain(seconds):
    return nap(seconds)  # calls nap


def middle_chain(seconds):
    return nap(2 * seconds)  # calls nap


def long_chain(seconds):
    return nap(4 * seconds)  # calls nap


def chains(seconds):
    """Three chains of calls that block at the same native pc and sp. Prints their times."""
    slept = dict.fromkeys((short_chain, middle_chain, long_chain), 0)
    for _ in range(10):
        for chain in slept:
            slept[chain] += chain(seconds / 70)  # calls short_chain middle_chain long_chain
    for chain in slept:
        print("%s %f" % (chain.__name__, slept[chain]))


def wait(seconds):
    """Says that it has started, and waits for a line."""
    print("waiting")
    sys.stdout.flush()
    sys.stdin.readline()


def main():
    seconds = float(sys.argv[1])
    for name in sys.argv[2:]:
        if name in ("forked", "threads", "chains", "wait"):
            globals()[name](seconds)  # calls forked threads chains wait
        else:
            repeat(globals()[name], seconds)  # calls repeat


main()  # calls main
