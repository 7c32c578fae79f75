# SPDX-License-Identifier: GPL-2.0-or-later
"""Lua's and Perl's frames, as the module walks them: at samples, at blocks and in sleepers."""

import re

import pytest

from harness import runtimes
from harness.recordings import BACKGROUND
from harness.script_stacks import LUA, PERL
from lib import cache
from lib.arch import ARMHF
from lib.archive import Archive

PACKAGES = ["lua5.1", "lua5.2", "lua5.3", "lua5.4", "perl-base"]
CHAINS = "short_chain", "middle_chain", "long_chain"
SECONDS = 0.5


def root_for(arch):
    """An Arm guest has the libraries of these packages already."""
    if not arch.foreign:
        return ""

    def unpack(root):
        Archive(arch.suite, arch).unpack(PACKAGES, root)

    return cache.entry(f"runtimes/scripting-{arch.name}", unpack, recipe=" ".join(PACKAGES))


def record(guest, command, parts):
    """The program already runs, and sleeps, in a container. It waits again before it ends."""
    guest.run(
        BACKGROUND
        + f"""
        mkfifo /run/lines$$; exec 3<> /run/lines$$
        await() {{
            until [ "$(grep -c waiting /run/said$$)" = $1 ]; do kill -0 $job; sleep 0.2; done
        }}
        : > /run/said$$
        unshare -mpf {" ".join(map(str, command))} {SECONDS} wait {parts} chains wait \\
            <&3 > /run/said$$ &
        job=$!
        await 1
        start_recording -d 1h --no-inlines --max-overhead 100 -o a.bee -S timer,offcpu \\
            -p $(pgrep -P $job)
        echo >&3
        await 2
        end_recording
        echo >&3
        """
    )


def check_view(arch, script, capture, *options):
    """What is lost to an unreadable page must be counted. On armhf, any fault may have one."""
    stacks, said = runtimes.replay(capture, *options)
    lost = stacks.where(script.is_unnamed).through("handle_mm_fault_[k]")
    lost = lost if arch is ARMHF else lost.where(runtimes.copies_a_page)
    counts = re.findall(
        r"(?:missing from|, and|(?:\[unknown \w+\]|frames) in) ([\d,]+) stack", said
    )
    assert sum(int(count.replace(",", "")) for count in counts) >= len(lost), said
    print(f"{lost.total()} of {stacks.total()} lost in faults")
    return script.check(stacks.where(lambda stack: stack not in lost))


def check(arch, script, capture, *chains):
    on_cpu = check_view(arch, script, capture)
    for chain in chains:
        assert on_cpu.through(*chain.split()), chain
    blocked = check_view(arch, script, capture, "--off-cpu")
    asleep = script.functions(runtimes.replay(capture, "--view", "wall")[0])
    assert blocked.through("top", "forked")
    for share, chain in zip((1, 2, 4), CHAINS):
        assert (
            asleep.through("top", "chains", chain, "nap").total() / 1e6
            >= 0.95 * SECONDS * share / 7
        )
    return asleep


@pytest.mark.long
@pytest.mark.needs("TRACEPOINTS")
@pytest.mark.parametrize(
    "version", [*(pytest.param(v, marks=pytest.mark.slow) for v in ("5.1", "5.2", "5.3")), "5.4"]
)
def test_lua_is_named_on_the_cpu_and_off_it(guest, workdir, beeread, version):
    arch = guest.kernel.arch
    record(
        guest, LUA.command(arch, f"{root_for(arch)}/usr/bin/lua{version}"), "plain through_c forked"
    )
    chains = "top again plain inner spin", "protected applied compare spin", "forked again in_child"
    assert check(arch, LUA, workdir / "a.bee", *chains).through("top", "wait", "listen")


@pytest.mark.long
@pytest.mark.needs("TRACEPOINTS")
def test_perl_is_named_on_the_cpu_and_off_it(guest, workdir, beeread):
    arch = guest.kernel.arch
    if arch is ARMHF:
        pytest.skip("Perl is not read on 32-bit CPUs")
    root = root_for(arch)
    modules = f"-I$(echo {root}/usr/lib/*/perl-base)"
    record(guest, (f"{root}/usr/bin/perl", modules, PERL.path), "plain through_c evaluated forked")
    chains = "top again plain inner spin", "tested sorts sort spin", "forked again in_child"
    assert check(arch, PERL, workdir / "a.bee", *chains).through("top", "await")
