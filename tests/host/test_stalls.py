# SPDX-License-Identifier: GPL-2.0-or-later
"""Findings in captures that are made by hand, so that every figure is known."""

import pytest

from harness.captures import (
    IDLE,
    MS,
    US,
    Capture,
    Context,
    Loss,
    Recorded,
    Span,
    State,
    WaitFlag,
    WaitKind,
)
from harness.findings import findings, opening, table
from host.profiles import run

ALL = Recorded.SAMPLES | Recorded.SCHED | Recorded.TASKS | Recorded.OFFCPU_STACKS
ALL |= Recorded.WAKER_STACKS | Recorded.IRQ | Recorded.SCOPES
AT = "at 22:13:20 UTC"
BEGIN, STEP, END, PAUSE = range(4)


class Scene:
    """Each thread has a CPU to itself, and runs from the start. Times are milliseconds."""

    def __init__(self, beeread, path):
        self.beeread, self.path = beeread, path
        self.capture = Capture(recorded=ALL, cpus=64)
        self.process = self.capture.process(800, "shop", executable="/opt/shop")
        self.cpus = {}

    def thread(self, tid, name, **fields):
        thread = self.capture.thread(tid, name, **{"process": self.process, **fields})
        self.cpus[thread] = len(self.cpus)
        self.capture.running(0, thread, self.cpus[thread])
        return thread

    def stack(self, functions):
        return self.capture.stack("main", *functions.split())

    def mutex(self, name):
        return self.capture.wait(WaitKind.MUTEX, "futex", name)

    def block(self, ms, thread, functions, wait, state=State.SLEEPING, **fields):
        fields |= {"cpu": self.cpus[thread], "stack": self.stack(functions), "wait": wait}
        self.capture.switch(int(ms * MS), thread, IDLE, state, **fields)

    def lock(self, ms, thread, function, name, holder=0):
        self.block(ms, thread, f"{function} pthread_mutex_lock", self.mutex(name), holder=holder)

    def wake(self, ms, thread, waker=IDLE, stack="", runs=True, context=None):
        context = context or (Context.TASK if waker else Context.HARDIRQ)
        fields = {"cpu": self.cpus.get(waker, 63), "target_cpu": self.cpus[thread]}
        fields["stack"] = self.stack(stack) if stack else 0
        self.capture.waking(int(ms * MS), waker, thread, context=context, **fields)
        if runs:
            self.run(ms, thread)

    def run(self, ms, thread):
        self.capture.switch(int(ms * MS), IDLE, thread, cpu=self.cpus[thread])

    def sample(self, start_ms, end_ms, thread, functions):
        for ms in range(start_ms + 5, end_ms, 10):
            self.capture.sample(ms * MS, thread, self.stack(functions), cpu=self.cpus[thread])

    def poll(self, ms, thread, count=1):
        """Sleeps in a poll for 1 ms at a time, and runs again at `ms + 2 * count - 1`."""
        for start in range(ms, ms + 2 * count, 2):
            self.block(start, thread, "loop epoll_wait", self.capture.wait(WaitKind.POLL, "poll"))
            self.wake(start + 1, thread)

    def opening(self, *options, end_ms=None):
        self.capture.save(self.path, end=end_ms and end_ms * MS)
        self.findings = findings(self.beeread, self.path, *options)
        return [words.split("\n  ") for words in opening(self.beeread, self.path, *options)]


@pytest.fixture
def scene(beeread, tmp_path):
    return Scene(beeread, tmp_path / "x.bee")


def test_a_holder_that_syncs_and_is_throttled(scene):
    api, flusher = scene.thread(812, "api"), scene.thread(820, "flusher")
    journal = scene.capture.wait(WaitKind.FILE, "fsync", "/data/journal")
    scene.lock(10, api, "handle_order", "cache_lock", flusher)
    scene.block(12, flusher, "write_batch fsync", journal, State.UNINTERRUPTIBLE)
    scene.wake(802, flusher, runs=False)
    limit = {"cgroup": "/batch", "ago": 45 * MS, "duration": 45 * MS}
    scene.capture.add("throttled", 847 * MS, thread=flusher, **limit)
    scene.run(847, flusher)
    scene.wake(850, api, flusher, "flush pthread_mutex_unlock")
    assert scene.opening() == [
        [
            f"api (812) stalled 840 ms {AT}, in handle_order, on the mutex `cache_lock`.",
            "It was held by flusher (820), which spent 790 ms in fsync of /data/journal, "
            "under write_batch, and 45.0 ms throttled in cgroup /batch.",
        ]
    ]
    (lock,) = table(scene.beeread, scene.path, "locks")
    assert (lock["lock"], lock["waited"], lock["worst"]) == ("cache_lock", *[str(840 * MS)] * 2)
    assert (lock["waited_in"], lock["released_in"]) == ("handle_order", "flush < main")
    assert scene.opening("--min-block-time", "1s") == []


def test_the_last_of_a_queue_blames_the_long_holder_and_not_its_waker(scene):
    hog = scene.thread(801, "hog")
    queue = [scene.thread(810 + i, f"worker{i}") for i in range(40)]
    for i, thread in enumerate(queue):
        scene.lock(1 + i / 100, thread, "serve", "big_lock", hog)
    scene.sample(2, 500, hog, "compact")
    for i, (waker, thread) in enumerate(zip([hog, *queue], queue)):
        scene.wake(500 + i / 10, thread, waker)
    ((_, held, alike),) = scene.opening()
    assert held == "It was held by hog (801), which spent 499 ms running in compact."
    assert alike.startswith("It is the longest of 40 like it")
    assert scene.findings[0].thread == "worker39"
    assert table(scene.beeread, scene.path, "locks")[0]["waiters"] == "40"
    assert scene.opening("--tid", "849")[0][1] == held


@pytest.mark.parametrize("is_named", [True, False])
def test_a_convoy_is_held_by_many_threads_and_never_by_a_waiter(scene, is_named):
    threads = [scene.thread(810 + i, "worker") for i in range(63)]
    mutex = scene.mutex("big_lock") if is_named else 0
    file = scene.capture.wait(WaitKind.FILE, "fsync", "/log")
    for thread in threads[1:]:
        scene.block(1, thread, "serve pthread_mutex_lock", mutex)
    for i, (holder, heir) in enumerate(zip(threads, threads[1:])):
        scene.block(1 + 4 * i, holder, "serve fsync", file, State.UNINTERRUPTIBLE)
        scene.wake(5 + 4 * i, holder)
        scene.wake(5 + 4 * i, heir, holder)
    ((_, held, _),) = scene.opening()
    assert held.endswith("many threads in turn, which spent 224 ms in fsync of /log, under serve.")
    (wait,) = scene.findings[0].causes
    assert wait.ns == 248 * MS
    assert {cause.object for cause in wait.causes} == {"fsync of /log"}


def test_a_holder_that_never_lets_go(scene):
    api, holder = scene.thread(812, "api"), scene.thread(820, "holder")
    scene.block(5, holder, "rest pause", scene.capture.wait(WaitKind.SIGNAL, "pause"))
    scene.lock(100, api, "handle", "cache_lock", holder)
    assert scene.opening(end_ms=600) == [
        [
            f"api (812) stalled at least 500 ms {AT}, in handle, on the mutex `cache_lock`.",
            "It was held by holder (820), which spent 500 ms in pause, under rest.",
            "Its end was not seen.",
        ]
    ]
    assert "It had begun 200 ms earlier." in scene.opening("--replay-start", "300ms", end_ms=600)[0]


def test_a_holder_that_exits_with_the_lock(scene):
    api, holder = scene.thread(812, "api"), scene.thread(820, "holder")
    scene.lock(100, api, "handle", "cache_lock", holder)
    scene.capture.switch(200 * MS, holder, IDLE, State.DEAD, cpu=scene.cpus[holder])
    assert scene.opening(end_ms=600)[0][1] == (
        "It was held by holder (820), which spent 400 ms gone, having exited, and 100 ms running."
    )


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_cycle_of_three_is_one_deadlock(scene, is_killed):
    threads = [scene.thread(811 + i, name) for i, name in enumerate(("ann", "bob", "cy"))]
    killer = scene.thread(820, "killer")
    for i, thread in enumerate(threads):
        scene.lock(10 * (i + 1), thread, f"take_{i}", f"lock_{i}", threads[(i + 1) % 3])
    for thread in threads if is_killed else ():
        scene.wake(530, thread, killer, runs=False)
    (words,) = scene.opening(end_ms=530)
    assert words[:2] == [
        "Deadlock: cy (813), ann (811) and bob (812) waited for each other for "
        f"{'' if is_killed else 'at least '}500 ms {AT}.",
        "cy (813) waited on the mutex `lock_2`, in take_2, for ann (811).",
    ]
    assert "killer" not in str(scene.findings)


def test_a_lock_that_has_changed_hands_makes_no_false_deadlock(scene):
    ann, bob, cy = (scene.thread(811 + i, name) for i, name in enumerate(("ann", "bob", "cy")))
    scene.lock(10, cy, "read", "one", bob)
    scene.lock(11, ann, "read", "one", bob)
    scene.wake(12, cy, bob)
    scene.lock(13, bob, "write", "two", ann)
    scene.opening(end_ms=500)
    assert {finding.kind for finding in scene.findings} == {"stall"}
    assert scene.findings[0].ms_of("cy", "running") == 488


def test_nor_does_one_that_went_to_a_waiter_whose_lock_is_not_known(scene):
    ann, bob, cy = (scene.thread(811 + i, name) for i, name in enumerate(("ann", "bob", "cy")))
    scene.lock(10, ann, "read", "one", bob)
    scene.block(11, cy, "read pthread_mutex_lock", 0)
    scene.wake(12, cy, bob)
    scene.lock(13, bob, "write", "two", ann)
    scene.opening(end_ms=500)
    assert {finding.kind for finding in scene.findings} == {"stall"}


@pytest.mark.parametrize("is_overtaken", [False, True])
def test_a_mutex_that_keeps_no_owner_is_held_by_the_waiter_that_got_it(scene, is_overtaken):
    ann, bob, cy = (scene.thread(811 + i, name) for i, name in enumerate(("ann", "bob", "cy")))
    mutex = scene.capture.wait(WaitKind.MUTEX, "futex", "one", flags=WaitFlag.KEEPS_NO_OWNER)
    scene.block(10, cy, "read pthread_mutex_lock", mutex)
    scene.block(11, ann, "write pthread_mutex_lock", mutex)
    scene.wake(12, cy, bob)
    if is_overtaken:
        scene.block(13, cy, "read pthread_mutex_lock", mutex)
    told = " ".join(sum(scene.opening(end_ms=500), []))
    (lock,) = table(scene.beeread, scene.path, "locks")
    assert lock["holder"] == ("" if is_overtaken else "cy (813)")
    assert ("musl's default mutex keeps none" in told) == is_overtaken


WAITS_FOR_WORK = [
    ("await_job pthread_cond_wait", WaitKind.FUTEX, 0),
    ("get PyThread_acquire_lock_timed sem_wait", WaitKind.FUTEX, 0),
    ("join _wait_for_tstate_lock sem_wait", WaitKind.FUTEX, 0),
    ("lock_wait_timeout_thread pthread_cond_timedwait", WaitKind.FUTEX, 0),
    ("block_until_clock_ticks poll", WaitKind.POLL, 0),
    ("next_client accept", WaitKind.SOCKET, WaitFlag.LISTENS),
    ("next_command read", WaitKind.SOCKET, WaitFlag.ACCEPTED),
    ("next_line read", WaitKind.PIPE, 0),
    ("reap waitpid", WaitKind.CHILD, 0),
    ("rest nanosleep", WaitKind.TIMER, 0),
]
STALLS = [
    ("ask read", WaitKind.SOCKET, WaitFlag.CONNECTED),
    ("reply write", WaitKind.SOCKET, WaitFlag.ACCEPTED | WaitFlag.WRITES),
    ("log write", WaitKind.PIPE, WaitFlag.WRITES),
    ("update LWLockAcquire sem_wait", WaitKind.FUTEX, 0),
    ("insert absl::Mutex::LockSlow syscall", WaitKind.FUTEX, 0),
]


def test_waits_for_work_are_no_stalls(scene):
    waits = WAITS_FOR_WORK + STALLS
    threads = [scene.thread(810 + i, "worker") for i in range(len(waits))]
    for thread, (functions, kind, flags) in zip(threads, waits):
        scene.block(10, thread, functions, scene.capture.wait(kind, "call", flags=flags))
    for thread in threads:
        scene.wake(900, thread)
    scene.opening()
    assert {each.function for each in scene.findings} == {stack.split()[0] for stack, *_ in STALLS}


@pytest.mark.parametrize("knows_holder", [False, True])
def test_a_pool_that_takes_turns_to_wait_for_work_has_no_stall(scene, knows_holder):
    leader, follower = scene.thread(811, "pool"), scene.thread(812, "pool")
    socket = scene.capture.wait(WaitKind.SOCKET, "accept", ":80", flags=WaitFlag.LISTENS)
    scene.block(1, leader, "work accept", socket)
    scene.lock(2, follower, "work", "accept_lock", leader if knows_holder else 0)
    assert scene.opening(end_ms=900) == []
    assert "Stalls none" in " ".join(run(scene.beeread, "-i", scene.path).stdout.split())


def test_a_long_turn_of_an_event_loop(scene):
    server = scene.thread(800, "server")
    scene.poll(1, server, 5)
    scene.sample(10, 310, server, "loop on_command run_script")
    scene.poll(310, server)
    assert scene.opening() == [
        [
            f"server (800) kept its event loop busy for 300 ms {AT}, in run_script.",
            "It spent 300 ms running in run_script.",
            "Its stack: run_script < on_command < loop < main",
        ]
    ]


def test_a_loop_that_polls_without_sleeping_has_no_long_turn(scene):
    server = scene.thread(800, "server")
    scene.poll(1, server, 5)
    for ms in range(15, 300, 5):
        stack = scene.stack("loop epoll_wait do_epoll_wait_[k]")
        scene.capture.sample(ms * MS, server, stack, cpu=0)
    scene.poll(300, server)
    assert scene.opening() == []


def test_a_request_is_followed_from_thread_to_thread(scene):
    front, worker = scene.thread(801, "front"), scene.thread(802, "worker")
    holder = scene.thread(803, "holder")

    def mark(ms, thread, phase):
        scene.capture.add("request", ms * MS, thread=thread, kind=phase, id=7, name="GET /\x1b")

    mark(10, front, BEGIN)
    mark(11, front, PAUSE)
    mark(61, worker, STEP)
    scene.lock(62, worker, "look_up", "cache_lock", holder)
    scene.sample(62, 262, holder, "reload")
    scene.wake(262, worker, holder)
    mark(263, worker, END)
    assert scene.opening() == [
        [
            f"Request 7 (GET /\\x1b) took 253 ms {AT}, on worker (802).",
            "It spent 200 ms on the mutex `cache_lock`, in look_up, and 50.0 ms queued.",
            "That lock was held by holder (803), which spent 200 ms running in reload.",
        ]
    ]


def test_interrupts_and_losses_are_parts_of_their_own(scene):
    api, holder = scene.thread(812, "api"), scene.thread(820, "holder")
    scene.lock(10, api, "handle", "cache_lock", holder)
    for ms in range(10, 110):
        scene.capture.begin(ms * MS, holder, Span.SOFTIRQ, "NET_RX", cpu=1)
        scene.capture.end(ms * MS + 700 * US, holder, Span.SOFTIRQ, cpu=1)
    scene.capture.lost(110 * MS, Loss.SCHED, cpu=5)
    scene.capture.lost(400 * MS, Loss.SCHED, 9, 290 * MS, cpu=5)
    scene.wake(500, api, holder)
    ((headline, held, _),) = scene.opening()
    assert headline.startswith("api (812) stalled at least 100 ms")
    assert "70.0 ms in interrupts, such as NET_RX, and 30.0 ms running" in held


def test_a_softirq_is_its_threads_doing_only_over_loopback(scene):
    near, far = scene.thread(801, "near"), scene.thread(802, "far")
    other = scene.thread(803, "other")
    for thread, ends in (near, "127.0.0.1:9 -> 127.0.0.1:80"), (far, "10.0.0.1:9 -> 10.0.0.2:80"):
        socket = scene.capture.wait(WaitKind.SOCKET, "read", ends, flags=WaitFlag.CONNECTED)
        scene.block(10, thread, "ask read", socket)
    for thread in near, far:
        scene.wake(110, thread, other, context=Context.SOFTIRQ)
    scene.opening()
    blamed = {each.thread: each.ms_of("other", "running") for each in scene.findings}
    assert blamed == {"near": 100, "far": 0}


def test_a_wait_of_many_small_steps_is_still_split_right(scene):
    api, flusher = scene.thread(812, "api"), scene.thread(820, "flusher")
    files = [scene.capture.wait(WaitKind.FILE, "fsync", name) for name in ("/before", "/during")]
    for ms in range(12_000):
        if ms == 7000:
            scene.lock(ms, api, "handle", "cache_lock", flusher)
        scene.block(ms + 0.25, flusher, "write fsync", files[ms >= 7000], State.UNINTERRUPTIBLE)
        scene.wake(ms + 1, flusher)
    scene.wake(12_000, api, flusher)
    scene.opening()
    (stall,) = scene.findings
    assert stall.ns == 5000 * MS
    assert stall.ms_of("flusher", "blocked", within="/during") == pytest.approx(3750, rel=0.04)
    assert stall.ms_of("flusher", "running") == pytest.approx(1250, rel=0.04)
