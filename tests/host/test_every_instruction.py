# SPDX-License-Identifier: GPL-2.0-or-later
"""A stack at each instruction of an interpreter that does little but make calls and return."""

import re

import pytest

from harness import interpreters, runtimes

STEPS = 8000  # more than any of them takes for one round
FUNCTIONS = {"outer", "a", "b", "only_a", "only_b", "early"}
# Each function has one line, and may call whatever that line mentions.
PROGRAMS = {
    "python": """import sys
def only_a(x): return abs(x)
def only_b(x, y): return x if y else y
def early(x): return 1 if x else divmod(x, 1)
def a(x): only_a(x); early(x); max((x,), key=only_a)
def b(x): only_b(x, x); list(map(only_b, (x,), (x,)))
def outer(): return any(iter(step, 0))
def step(): a(1); b(1)
sys.stdout.write("waiting\\n"); sys.stdout.flush(); sys.stdin.readline()
outer()
""",
    "lua": """function only_a(x) type(x) end
function only_b(x, y) rawequal(x, y) end
function early(x) if x then return 1 end tonumber(x) end
function a(x) only_a(x) early(x) pcall(only_a, x) end
function b(x) only_b(x, x) coroutine.wrap(only_b)(x, x) end
function outer() while true do a(1) b(1) end end
print("waiting") io.stdout:flush() io.read()
outer()
""",
    "php": """<?php
function only_a($x) { return abs($x); }
function only_b($x, $y) { return intdiv($x, $y); }
function early($x) { if ($x) return 1; return floor($x); }
function a($x) { only_a($x); early($x); array_map('only_a', [$x]); }
function b($x) { only_b($x, $x); array_reduce([$x], 'only_b', $x); }
function outer() { while (true) { a(1); b(1); } }
echo "waiting\\n"; fgets(STDIN);
outer();
""",
    "ruby": """def only_a(x); x.pred; end
def only_b(x, y); x.gcd(y); end
def early(x); return 1 if x; x.floor; end
def a(x); only_a(x); early(x); x.ceil; end
def b(x); x.abs; only_b(x, x); x.times { only_b(x, x) }; end
def outer; (a(1); b(1)) while true; end
$stdout.syswrite("waiting\\n"); $stdin.gets
outer
""",
    "perl": """sub only_a { abs $_[0] }
sub only_b { my ($x, $y) = @_; $x + $y }
sub early { return 1 if $_[0]; 2 }
sub a { only_a(1); early(1); eval { only_a(1) } }
sub b { only_b(1, 1); my @sorted = sort only_b 1, 2 }
sub outer { while (1) { a(); b() } }
$| = 1; print "waiting\\n"; <STDIN>;
outer();
""",
}


def own_frames(stack, lines):
    """The function and line of each frame from outer() in. Lua's may have only that line."""
    frames = []
    for label, file, line in map(runtimes.place, stack[1:]):
        if defined := re.fullmatch(r"<\w+:(\d+)>", label):
            label = re.match(r"function (\w+)", lines[int(defined[1])])[1]
        name = re.split(r"::|[#.]| in ", label.partition(" <")[0])[-1]
        if (frames or name == "outer") and any(mentions(text, name) for text in lines):
            frames.append((name, line if file == "calls" else None))
    return frames


def mentions(line, name):
    return name in re.findall(r"\w+", line)


def is_right(frames, lines):
    """A built-in function calls what its own caller has mentioned."""
    allowed = "outer"
    for name, line in frames:
        defining = [text for text in lines if re.match(rf"(def|function|sub) {name}\b", text)]
        if not mentions(allowed, name) or (line and [lines[line]] != defining):
            return False
        allowed = defining[0] if defining else allowed
    return True


@pytest.mark.long
@interpreters.each(*PROGRAMS)
def test_no_frame_is_wrong_in_the_middle_of_a_call(beeread, tmp_path, language, version):
    script, capture = tmp_path / "calls", tmp_path / "a.bee"
    script.write_text(PROGRAMS[language])
    lines = ["", *PROGRAMS[language].splitlines()]
    with runtimes.started(*interpreters.command(language, version), script) as program:
        runtimes.attach(capture, program, options=("-i", str(STEPS)))
    stacks = runtimes.replay(capture)[0]
    wrong = stacks.where(lambda stack: not is_right(own_frames(stack, lines), lines))
    assert not wrong, [(own_frames(stack, lines), stack[-1]) for stack in wrong]
    assert {name for stack in stacks for name, _ in own_frames(stack, lines)} >= FUNCTIONS
    assert stacks.where(lambda stack: own_frames(stack, lines)).total() > 0.9 * STEPS
