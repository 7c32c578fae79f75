# SPDX-License-Identifier: GPL-2.0-or-later
"""Processes whose code changes under the recorder. One recording serves all the cases."""

import shutil

import pytest

from harness import needs
from harness.recordings import Stacks

pytestmark = pytest.mark.needs("x86_64", "TRACEPOINTS", "PID_NS", "OVERLAY_FS")

# A thread has its program's name. Each case: its script, and the function that each thread runs.
CASES = {
    "lives 20 ms": (
        "cp alpha brief; for i in $(seq 15); do ./brief plain 20; done",
        {"brief": "alpha"},
    ),
    "forks without exec": ("cp alpha forks; ./forks fork 150", {"forks": "alpha"}),
    "execs from a second thread": (
        "cp beta execed; ./alpha thread-execs 150 ./execed",
        {"execed": "beta"},
    ),
    "main thread exits first": ("cp alpha widow; ./widow main-exits 150", {"widow": "alpha"}),
    "pid is reused": (
        """
        cp alpha elder; cp beta heir
        ./elder plain 150 & pid=$!; wait $pid
        echo $((pid - 1)) > /proc/sys/kernel/ns_last_pid
        ./heir plain 150 & wait $!; test $! = $pid
        """,
        {"elder": "alpha", "heir": "beta"},
    ),
    "another library at the same address": (
        "./alpha dlopen 150 ./gamma.so ./delta.so",
        {"gamma.so": "gamma", "delta.so": "delta"},
    ),
    "is deleted": ("cp alpha deleted; ./deleted delete 600", {"deleted": "alpha"}),
    "is replaced": (
        "cp alpha replaced; cp beta new; ./replaced replace 600 new",
        {"replaced": "alpha"},
    ),
    "is rewritten between runs": (
        """
        cp alpha early; ln early late
        for _ in 1 2 3; do ./early plain 40; done
        sleep 0.3; cat beta > early; ./late plain 150
        """,
        {"late": "beta"},
    ),
    "mount and pid namespaces": (
        """
        cp alpha covered
        unshare -mpf sh -ec 'mount --bind beta covered; ./covered plain 600'
        """,
        {"covered": "beta"},
    ),
    "chroot": (
        """
        mkdir -p jail/$PWD; cp alpha jailed; cp static jail/$PWD/jailed
        chroot jail $PWD/jailed plain 600
        """,
        {"jailed": "beta"},
    ),
    "overlayfs": (
        """
        mkdir lower upper work merged; cp alpha merged/layered; cp beta lower/layered
        unshare -m sh -ec 'mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work x merged
                           merged/layered plain 600'
        """,
        {"layered": "beta"},
    ),
}
NEEDS = {"pid is reused": ["CHECKPOINT_RESTORE"]}
SPINS = {"alpha", "beta", "gamma", "delta"}


def copy_builds(guest, folder):
    for name, spin, *flags in [
        ("alpha", "alpha"),
        ("beta", "beta"),
        ("static", "beta", "-static"),
        ("gamma.so", "gamma", "-shared", "-fPIC"),
        ("delta.so", "delta", "-shared", "-fPIC"),
    ]:
        shutil.copy2(guest.compile("changing", f"-DSPIN={spin}", *flags), folder / name)


@pytest.fixture(scope="module")
def recorded(guest):
    folder = guest.new_workdir()
    copy_builds(guest, folder)
    possible = (case for case in CASES if not needs.lacking(guest.kernel, NEEDS.get(case, ())))
    scripts = "\n".join(CASES[case][0] for case in possible)
    (folder / "cases").write_text(f"cd $(mktemp -d -p /var/tmp); cp {folder}/* .\n{scripts}\n")
    guest.run("beeread --no-inlines -o out.folded -- bash -e cases", cwd=folder, timeout=400)
    return Stacks.read(folder / "out.folded")


def check(stacks, thread, function):
    own = stacks.where(lambda stack: stack[0] == thread and SPINS & set(stack))
    assert {name for stack in own for name in stack[1:]} & SPINS == {function}
    assert own.total() >= 5
    assert own.through("[truncated]").total() <= own.total() / 20


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=pytest.mark.needs(*NEEDS.get(case, ()))) for case in CASES]
)
def test_names_and_roots_are_right(guest, recorded, case):
    for thread, function in CASES[case][1].items():
        check(recorded, thread, function)


def test_the_recorder_itself_in_a_container(guest, workdir):
    copy_builds(guest, workdir)
    guest.run(
        """
        cp alpha covered
        unshare -mpf --mount-proc sh -ec 'mount --bind beta covered
            beeread --no-inlines -o out.folded -- ./covered plain 300'
        """
    )
    check(Stacks.read(workdir / "out.folded"), "covered", "beta")
