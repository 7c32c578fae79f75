# SPDX-License-Identifier: GPL-2.0-or-later
"""The memo must give the very stack that a copy and a walk would have."""

import collections
import re

import pytest

from harness.recordings import Stacks

pytestmark = pytest.mark.needs("TRACEPOINTS")

Counts = collections.namedtuple("Counts", "hits stacks checked differed")
THREADS = """
import queue, sys, threading, time
jobs = queue.Queue(2)
def work():
    while jobs.get():
        time.sleep(0.0005)
workers = [threading.Thread(target=work) for _ in range(3)]
for worker in workers: worker.start()
for job in [1] * 200: jobs.put(job)
# A slow reader takes seconds to learn these stacks. It is done once it is nearly idle.
def reader_ticks():
    with open(f"/proc/{sys.argv[1]}/stat") as stat:
        return sum(map(int, stat.read().split()[13:15]))
for _ in range(40):
    ticks = reader_ticks()
    time.sleep(1)
    if reader_ticks() - ticks < 15: break
for job in [1] * 400 + [0] * 3: jobs.put(job)
"""


def verify(guest, command):
    done = guest.run(f"beeread --verify-memo -S offcpu,waker --off-cpu -o out.folded -- {command}")
    pattern = r"memo of (\w+) stacks: (\d+) hits in (\d+); (\d+) checked, (\d+) differed"
    counts = {half: Counts(*map(int, rest)) for half, *rest in re.findall(pattern, done.stderr)}
    assert counts["user"].differed == counts["kernel"].differed == 0
    if "CONFIG_UNWINDER_ORC" in guest.config:
        assert counts["kernel"].checked > counts["kernel"].stacks / 2
    return counts["user"]


@pytest.mark.smoke
def test_real_programs_show_no_difference(guest, workdir):
    (workdir / "threads.py").write_text(THREADS)
    user = verify(
        guest, "sh -c '/usr/bin/python3 -S threads.py $PPID; seq 100000 | xz -0 | dd bs=64 | wc -c'"
    )
    assert user.checked > 200


@pytest.mark.smoke
def test_stacks_that_share_a_pc_and_sp_stay_apart(guest):
    program = guest.compile("same_place", "-funwind-tables")
    assert verify(guest, f"{program} 300").checked > 300


@pytest.mark.needs("UNWINDER_ORC")
def test_a_kernel_stack_that_can_have_no_memo_is_whole(guest, workdir):
    """A fault inside a system call leaves kernel registers on the stack."""
    (workdir / "page").write_bytes(bytes(4096))
    guest.run(f"beeread --off-cpu -o out.folded -- {guest.compile('fault_in_call')} page")
    faults = Stacks.read(workdir / "out.folded").through("vfs_write_[k]", "handle_mm_fault_[k]")
    assert faults and faults == faults.through("_start", "main")
