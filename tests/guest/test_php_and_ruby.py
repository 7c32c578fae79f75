# SPDX-License-Identifier: GPL-2.0-or-later
"""PHP's and Ruby's frames, as the module walks them: at samples, at blocks and in sleepers."""

import re

import pytest

from harness import runtimes
from harness.known_calls import PHP, RUBY
from lib.arch import ARMHF

SECONDS = 0.3
SHARES = {"short_chain": 1 / 4, "long_chain": 3 / 4}


def php(arch):
    if not arch.foreign:
        return "/usr/bin/php8.2", "-n"
    root, loader = runtimes.from_debian(arch.suite, arch, "php8.2-cli")
    return *loader, root / "usr/bin/php8.2", "-n"


def ruby(arch):
    if not arch.foreign:
        return "/usr/bin/ruby3.1", "--disable-gems"
    root, loader = runtimes.from_debian(arch.suite, arch, "ruby3.1")
    folders = (f"-I{root}/usr/{lib}/ruby/3.1.0" for lib in ("lib", f"lib/{arch.triplet}"))
    return *loader, root / "usr/bin/ruby3.1", "--disable-gems", *folders


@pytest.mark.long
@pytest.mark.needs("TRACEPOINTS")
@pytest.mark.parametrize("interpreter, program", [(php, PHP), (ruby, RUBY)], ids=["php", "ruby"])
def test_named_on_the_cpu_and_off_it(guest, workdir, beeread, interpreter, program):
    """The program already runs, in a container."""
    if guest.kernel.arch is ARMHF:
        pytest.skip("PHP and Ruby are not read on 32-bit CPUs")
    parts = "plain evaluated forked" + (" threads" if program is RUBY else "")
    words = " ".join(map(str, (*interpreter(guest.kernel.arch), program.path, SECONDS)))
    command = f"unshare -mpf {words} wait {parts} chains wait"
    if program is RUBY:
        command = f"CHILD=wait {command}"
    said = runtimes.record(guest, "-S timer,offcpu", command).stdout

    def view(name):
        stacks = program.check(runtimes.replay(workdir / "a.bee", "--view", name)[0])
        plain = type(stacks)()
        for stack, weight in runtimes.without_lines(stacks).items():
            plain[tuple(frame.removeprefix("Object#") for frame in stack)] += weight
        return plain

    on_cpu, blocked = view("cpu"), view("off-cpu")
    assert on_cpu.through("main", "repeat", "plain", "inner", "spin")
    assert on_cpu.through("main", "evaluated", "first", "spin")
    assert on_cpu.through("main", "forked", "repeat", "in_child", "spin")
    assert blocked.through("main", "wait")
    for chain, share in SHARES.items():
        measured = float(re.search(rf"{chain} ([\d.]+)", said)[1])
        # The program times only its sleeps, and may be preempted on either side of one.
        naps = blocked.through(chain, "nap").where(lambda stack: "[preempted]" not in stack)
        assert 0.5 * SECONDS * share <= naps.total() / 1e6 <= measured
    if program is RUBY:
        assert blocked.through("in_thread", "[waiting for the GVL]")
        assert not blocked.through("nap", "[waiting for the GVL]")
