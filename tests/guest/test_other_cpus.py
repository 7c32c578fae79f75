# SPDX-License-Identifier: GPL-2.0-or-later
"""The CPUs whose guests are minimal: all that CI asks of each takes one boot."""

import collections
import json
import re
import shutil
import subprocess

import pytest

from harness.awkward import CALLERS_OF_LEAF, callers_of_leaf
from harness.exports import unknown_imports
from harness.recordings import Stacks
from lib import build, cache
from lib.archive import Archive

pytestmark = pytest.mark.only_on("6.1-i386", "6.12-riscv64", "6.1-mipsel")

BUILDS = {
    "debug": ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"],
    "tables": ["-g0", "-fasynchronous-unwind-tables"],
    "bare": ["-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"],
}
OPTIONS = "--max-overhead 100 --no-inlines -D -"
# Each write to the host would itself be recorded, as several switches and interrupts.
SAVED = "> /run/x.bee; cp /run/x.bee ."
ROUNDS = 20
# A slow reader takes seconds to make its memos. It is done once it is nearly idle.
WITH_A_PAUSE = f"""
mkfifo /run/silent$$
nap() {{ read -t 0.3 <> /run/silent$$; }}
reader_ticks() {{ read -a stat < /proc/$PPID/stat; ticks=$((stat[13] + stat[14])); }}
/var/tmp/same_place {ROUNDS} stop &
until read -a stat < /proc/$!/stat; [[ ${{stat[2]}} == T ]]; do nap; done
until ((SECONDS > 100)); do
    reader_ticks; before=$ticks; nap; reader_ticks
    ((ticks - before < 10)) && [[ ${{stat[2]}} == S ]] && break
done
kill -CONT $!
wait $!
"""
STOCK_PACKAGES = "python3-minimal", "perl-base", "xz-utils"
STOCK_THREADS = "python3", "perl", "xz"
STOCK_PYTHON = """
import time
def work(): return sorted(repr({n: [n / 7]}).split(":")[1] for n in range(500))
while time.process_time() < 4: work()
"""


def builds_for(guest):
    """With no tables, i386's main() cannot be left once it has realigned its stack."""
    return {name: BUILDS[name] for name in BUILDS if (guest.arch, name) != ("i386", "bare")}


def replay(beeread, workdir, *options):
    command = [beeread, "-i", "x.bee", "--no-inlines", *options, "-o", "x.folded"]
    subprocess.run(command, cwd=workdir, check=True)
    return Stacks.read(workdir / "x.folded")


def events_of(beeread, workdir):
    command = [beeread, "-i", "x.bee", "-J", "-"]
    log = subprocess.run(command, cwd=workdir, check=True, capture_output=True).stdout
    return [json.loads(line) for line in log.splitlines()]


def test_the_module_imports_only_what_upstream_exports(guest):
    assert unknown_imports(guest.module) == []


def test_samples_have_whole_user_and_kernel_stacks(guest, beeread, workdir):
    builds = builds_for(guest)
    for name, flags in builds.items():
        shutil.copy(guest.compile("awkward_frames", *flags), workdir / name)
    guest.run(
        f"""
        cp {" ".join(builds)} {guest.compile("failing_exec")} /var/tmp
        beeread -S timer -F 299 {OPTIONS} -- sh -ec '
            cd /var/tmp; for name in {" ".join(builds)}; do ./$name 50; done
            ./failing_exec' {SAVED}
        """
    )
    stacks = replay(beeread, workdir)
    for name in builds:
        own = stacks.where(lambda stack: stack[0] == name)
        assert callers_of_leaf(own) == CALLERS_OF_LEAF, name
        assert own.through("leaf").through("[truncated]") == {}
    in_call = stacks.through("failing_exec", "do_open_execat_[k]")
    whole = in_call.through("main", "search_path", "execve", "do_execveat_common_[k]")
    whole -= whole.through("[truncated]_[k]")
    assert whole.total() >= max(5, in_call.total() * 0.9)


def test_waits_have_stacks_from_the_memo_and_a_timeline(guest, beeread, workdir):
    (workdir / "script").write_text(WITH_A_PAUSE)
    done = guest.run(
        f"""
        cp {guest.compile("same_place")} /var/tmp
        beeread --verify-memo -S offcpu,waker {OPTIONS} -- bash script {SAVED}
        """
    )
    memo = re.search(r"memo of user stacks: .*; (\d+) checked, (\d+) differed", done.stderr)
    assert int(memo[1]) > 0 and int(memo[2]) == 0

    events = events_of(beeread, workdir)
    stacks = {event["id"]: event for event in events if event["type"] == "stack"}
    callers = collections.Counter()
    for event in events:
        if event.get("state") == "sleeping" and event.get("thread") == "same_place":
            stack = stacks[event["stack"]]
            names = [frame["function"] for frame in stack["frames"]]
            assert (stack["ending"], event["wait_call"]) == ("whole", "clock_nanosleep"), names
            assert "hrtimer_nanosleep" in names and "[truncated]" not in names
            callers[tuple(names[names.index("nap") + 1 : names.index("main")])] += 1
    # On a starved machine a timer can expire before its thread has left the CPU.
    assert set(callers) == {("grow", "grow"), *((f"caller_{n}",) for n in range(1, 7))}
    assert max(callers.values()) <= ROUNDS
    woken = [e for e in events if e["type"] == "waking" and e["target_thread"] == "same_place"]
    assert len(woken) >= callers.total()


def test_a_thread_that_was_asleep_from_the_start_has_its_stack(guest, beeread, workdir):
    guest.run(
        f"""
        cp {guest.compile("long_sleep")} /var/tmp
        /var/tmp/long_sleep &> /dev/null &
        until [[ $(< /proc/$!/stat) == *'(long_sleep) S'* ]]; do sleep 0.1; done
        beeread -S offcpu -d 0.3s -p $! {OPTIONS} {SAVED}
        """
    )
    stacks = replay(beeread, workdir, "--off-cpu")
    assert stacks == stacks.through("main", "with_alloca", "hrtimer_nanosleep_[k]") != {}
    assert not stacks.through("[truncated]") and not stacks.through("[truncated]_[k]")


def stock_root(arch):
    def unpack(root):
        archive = Archive(arch.suite, arch)
        archive.unpack(archive.with_dependencies(*STOCK_PACKAGES), root)

    return cache.entry(f"runtimes/stock-{arch.name}", unpack, recipe=" ".join(STOCK_PACKAGES))


def whole_share(stacks):
    stacks = stacks.with_user_frames()
    share = 1 - stacks.through("[truncated]").total() / stacks.total()
    print(f"{share:.1%} of {stacks.total()} stacks of {sorted(stacks.threads())} are whole")
    assert stacks.total() > 200
    return share


@pytest.mark.slow
def test_stacks_reach_their_roots_in_our_programs_and_in_stock_ones(guest, beeread, workdir):
    """With -s, this prints the figures of docs/performance.md."""
    root, triplet = stock_root(guest.kernel.arch), guest.kernel.arch.triplet.replace("i686", "i386")
    builds = builds_for(guest) | {"unoptimised": ["-O0"]}
    for name, flags in builds.items():
        shutil.copy(guest.compile("mixed_work", *flags), workdir / name)
    (workdir / "work.py").write_text(STOCK_PYTHON)
    guest.run(
        f"""
        cp {" ".join(builds)} work.py /var/tmp
        export LANG=C PATH=$PATH:{root}/usr/bin
        export LD_LIBRARY_PATH={root}/usr/lib/{triplet}:{root}/lib/{triplet}
        beeread -S timer -F 199 {OPTIONS} -- bash -ec '
            cd /var/tmp
            for name in {" ".join(builds)}; do ./$name 2000; done
            python3 -S work.py
            perl -e "sub work {{ join q(,), sort map {{ sqrt }} 1..500 }}
                work() while (times)[0] < 3"
            head -c 150k $(which python3) | xz -6 > /dev/null' {SAVED}
        """,
        timeout=600,
    )
    stacks = replay(beeread, workdir)
    own = {name: stacks.where(lambda stack: stack[0] == name) for name in stacks.threads()}
    shares = {name: whole_share(own[name]) for name in (*builds, *STOCK_THREADS)}
    assert min(shares["debug"], shares["tables"], shares["unoptimised"]) >= 0.99
    assert min(shares.values()) >= 0.9
    in_kernel = stacks.where(lambda stack: stack[-1].endswith("_[k]"))
    cut = in_kernel.through("[truncated]_[k]").total()
    print(f"{cut} of {in_kernel.total()} kernel stacks are cut")
    assert cut <= in_kernel.total() / 20
    # Where a runtime is not known, it keeps its native frames.
    assert stacks.through("python3", "Py_BytesMain", "_PyEval_EvalFrameDefault")
    assert stacks.through("perl", "perl_run", "Perl_runops_standard")


@pytest.mark.slow
def test_perfs_own_events_give_stacks_too(guest, beeread, workdir):
    program = guest.compile("awkward_frames")
    guest.run(f"beeread --source perf --no-inlines -D - -- {program} 150 {SAVED}")
    stacks = replay(beeread, workdir).through("leaf")
    assert callers_of_leaf(stacks - stacks.through("[truncated]")) == CALLERS_OF_LEAF


@pytest.mark.slow
def test_heap_samples_have_their_callers(guest, beeread, workdir):
    build.make(guest.kernel.arch, "scope")
    program = guest.compile("mixed_work", "-funwind-tables")
    guest.run(f"beeread --view heap --heap-interval 16K {OPTIONS} -- {program} 300 {SAVED}")
    stacks = replay(beeread, workdir, "--view", "heap", "--metric", "alloc_space").through(
        "format_numbers"
    )
    assert stacks == stacks.through("main", "format_numbers") != {}
