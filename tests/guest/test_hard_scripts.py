# SPDX-License-Identifier: GPL-2.0-or-later
"""Short-lived closures and deep recursion, as the module itself walks them in each interpreter."""

import pytest

from harness import interpreters, python_stacks, runtimes
from harness.known_calls import PHP, RUBY
from harness.script_stacks import LUA, PERL
from lib.arch import X86_64

# A program's words, its judge, and how deep it descends.
PROGRAMS = {
    "python": (lambda: ("-S", python_stacks.PROGRAM), python_stacks.check, 601),
    "lua": (lambda: LUA.command(X86_64, None)[1:], LUA.check, 601),
    "php": (lambda: (PHP.path,), PHP.check, 401),
    "ruby": (lambda: (RUBY.path,), RUBY.check, 401),
    "perl": (lambda: (PERL.path,), PERL.check, 601),
}


@pytest.mark.slow
@pytest.mark.needs("TRACEPOINTS")
@pytest.mark.parametrize("language", PROGRAMS)
def test_closures_and_deep_recursion(guest, workdir, beeread, language):
    if guest.kernel.arch is not X86_64:
        pytest.skip("these are the host's interpreters")
    program, check, depth = PROGRAMS[language]
    words = *interpreters.command(language, interpreters.VERSIONS[language][0]), *program()
    command = f"{' '.join(map(str, words))} 0.5 wait closures deep wait"
    # Lua's walks are learnt from a first stack, and the sleeping thread gives one.
    runtimes.record(guest, "-S timer,offcpu", command)
    right = check(runtimes.replay(workdir / "a.bee")[0])
    assert any("closures" in frame for stack in right for frame in stack)
    deep = right.where(lambda stack: any("spin" in frame for frame in stack))
    assert {sum("descend" in frame for frame in stack) for stack in deep} == {0, depth}
