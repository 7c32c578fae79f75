# SPDX-License-Identifier: GPL-2.0-or-later
"""Stacks and names from real recordings."""

import shutil
import subprocess

import pytest

from harness import programs
from harness.awkward import CALLERS_OF_LEAF, callers_of_leaf
from harness.recordings import Stacks
from lib import arch

BUILDS = {
    "x86_64": {"default": [], "i386": ["-m32"]},
    "arm64": {"signed": ["-mbranch-protection=standard"], "armhf": ["-funwind-tables"]},
    "armhf": {"thumb": ["-funwind-tables"], "arm": ["-marm", "-funwind-tables"], "bare": ["-g0"]},
}


def build_for(guest, name, flags):
    if name == "armhf":
        return programs.compile_for(arch.ARMHF, "awkward_frames", *flags)
    return guest.compile("awkward_frames", *flags)


@pytest.mark.smoke
def test_awkward_frames_are_whole_and_keep_their_names_once_deleted(guest, beeread, workdir):
    builds = BUILDS[guest.arch]
    for name, flags in builds.items():
        shutil.copy(build_for(guest, name, flags), workdir / name)
    strip = f"{arch.ARMHF.cross_compile}strip"
    if guest.arch == "armhf":  # or .debug_frame would stand in for the exception index
        subprocess.run([strip, "--strip-debug", *builds], cwd=workdir, check=True)
    names = " ".join(builds)
    guest.run(
        f"""
        mv {names} /var/tmp
        beeread -o live.folded -- sh -ec 'cd /var/tmp; for p in {names}; do ./$p 120; rm $p; done'
        """
    )
    stacks = Stacks.read(workdir / "live.folded")
    for name in builds:
        own = stacks.where(lambda stack: stack[0] == name)
        assert callers_of_leaf(own) == CALLERS_OF_LEAF, name
        assert own.through("[truncated]", "leaf") == {}
    subprocess.run([beeread, "-R", "-o", "host.folded"], cwd=workdir, check=True)
    assert (workdir / "host.folded").read_bytes() == (workdir / "live.folded").read_bytes()


def test_hidden_kernel_addresses_cost_one_warning_and_no_user_name(guest, workdir):
    done = guest.run(
        f"""
        setting=/proc/sys/kernel/kptr_restrict
        trap "echo $(cat $setting) > $setting" EXIT
        echo 2 > $setting
        beeread -o out.folded -- sh -c '
            dd if=/dev/zero of=/dev/null bs=1M count=2000; {guest.compile("awkward_frames")} 50'
        """
    )
    names = {name for stack in Stacks.read(workdir / "out.folded") for name in stack}
    assert done.stderr.count("kptr_restrict") == 1
    assert {name for name in names if name.endswith("_[k]")} == {"[kernel]_[k]"}
    assert "leaf" in names
