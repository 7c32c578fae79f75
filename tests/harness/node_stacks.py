# SPDX-License-Identifier: GPL-2.0-or-later
"""Judges stacks of tests/programs/known_stacks.js by what its source says."""

import re

from harness.programs import SOURCES
from harness.recordings import Stacks
from harness.runtimes import place

PROGRAM = SOURCES / "known_stacks.js"
TEXT = PROGRAM.read_text()
UNKNOWN = "[unknown JavaScript]"
MADE = "made_a", "made_b"
PARTS = (
    *("plain", "methods", "closures", "napping", "throughNative", "matching", "deep"),
    *("evaluated", "shares", "inChild", "inWorker"),
)
CALLEES = {
    number: re.findall(r"\w+", line.partition("// calls ")[2].replace("PART", " ".join(PARTS)))
    for number, line in enumerate(TEXT.splitlines(), 1)
}
HEAD = re.compile(r"^( *)(?:.*function\*? (\w+)|get (\w+)|(constructor))\(.*\{$", re.MULTILINE)


def _lines_of_functions():
    for head in HEAD.finditer(TEXT):
        end = TEXT.index(f"\n{head[1]}}}", head.end())
        lines = range(TEXT.count("\n", 0, head.start()) + 1, TEXT.count("\n", 0, end) + 3)
        yield head[2] or head[3] or "Shape", lines


LINES = dict(_lines_of_functions()) | {"text": range(TEXT.count("\n"))}


def own_frames(stack):
    """The function and line of each frame of the program or its code, from main() on."""
    frames = []
    for function, file, line in map(place, stack[1:]):
        function = function.removeprefix("get ")
        is_own = file == PROGRAM.name or function in (*LINES, *MADE, UNKNOWN)
        # Until its exec, a command is in beeread's own main().
        is_own = is_own and file != "main.c"
        if is_own and (frames or function in ("main", "repeat", "descend")):
            frames.append((function, line))
    return frames


def is_possible(frame, callee):
    function, line = frame
    if function in MADE:
        return line in (None, 1, 2) and callee in (None, "spin", UNKNOWN)
    if function == UNKNOWN or (line is None and callee is None):
        return True
    return line in LINES.get(function, ()) and callee in (None, UNKNOWN, *CALLEES[line])


def judge(stacks):
    """Parts those that lead through main() into right, incomplete and wrong ones."""
    right, incomplete, wrong = Stacks(), Stacks(), Stacks()
    for stack, weight in stacks.items():
        frames = own_frames(stack)
        functions = [function for function, _ in frames]
        if not frames:
            continue
        is_cut = stack[1].startswith("[truncated")
        if any(line is None for _, line in frames):
            # Such a frame's code was gone, with all that was inlined into it.
            frames = frames[: [line for _, line in frames].index(None) + 1]
            kind = incomplete
        else:
            kind = incomplete if is_cut else right
        callees = [function for function, _ in frames[1:]]
        if functions[0] != "main" and not is_cut and UNKNOWN not in stack:
            kind = wrong
        elif not all(map(is_possible, frames, [*callees, None])):
            kind = wrong
        kind[stack] = weight
    return right, incomplete, wrong


def functions_of(stacks):
    """The same stacks as the thread's name and the program's own functions."""
    plain = Stacks()
    for stack, weight in stacks.items():
        plain[(stack[0], *(function for function, _ in own_frames(stack)))] += weight
    return plain


def lost(stacks):
    """Those that have generated code, or that end in JavaScript short of main()."""

    def is_lost(stack):
        frames = [place(frame) for frame in stack[1:]]
        is_cut = stack[1].startswith("[truncated")
        has_own = any(file == PROGRAM.name for _, file, _ in frames)
        return not own_frames(stack) and ("[jit]" in stack or (is_cut and has_own))

    return stacks.where(is_lost)


def check(stacks, share=0.99):
    """None is wrong, and nearly all are right. Returns those."""
    right, incomplete, wrong = judge(stacks)
    assert not wrong, list(wrong)[0]
    others = incomplete + lost(stacks)
    assert right.total() >= share * (right + others).total() > 0, others.most_common(1)
    return right
