# SPDX-License-Identifier: GPL-2.0-or-later
"""Judges stacks of tests/programs/known_stacks.py by what its source says."""

import ast
import re

from harness.programs import SOURCES
from harness.recordings import Stacks
from harness.runtimes import place

PROGRAM = SOURCES / "known_stacks.py"
TEXT = PROGRAM.read_text()
LINES = {"<module>": range(1, TEXT.count("\n") + 1), "Shape": range(1, TEXT.count("\n") + 1)} | {
    node.name: range(node.lineno, node.end_lineno + 1)
    for node in ast.walk(ast.parse(TEXT))
    if isinstance(node, ast.FunctionDef)
}
CALLEES = {
    number: line.partition("# calls ")[2].split()
    for number, line in enumerate(TEXT.splitlines(), 1)
}
ROOTS = "<module>", "worker", "[unknown Python]"
MADE = re.compile(r"made_(\w)")


def own_frames(stack):
    """The function, file and line of each frame of the program, or of the code that it makes."""
    frames = []
    for function, file, line in map(place, stack[1:]):
        function = function.rpartition(".")[2] if file else function
        is_made = MADE.fullmatch(function) or re.fullmatch(r"<\w>", file or "")
        is_gone = function == "[unknown Python]" or (function == "<module>" and frames and not file)
        if (file == PROGRAM.name and function not in ("<listcomp>", "<genexpr>")) or is_made:
            frames.append((function, file, line))
        elif is_gone:
            frames.append((function, None, None))
    return frames


def is_possible(frame, callee):
    function, file, line = frame
    if file == PROGRAM.name:
        if line not in LINES.get(function, ()):
            return False
        return not callee or callee in ("[unknown Python]", *CALLEES[line])
    if made := MADE.fullmatch(function):
        return file in (None, f"<{made[1]}>") and line in (None, 1, 2) and callee in (None, "spin")
    return function in ("<module>", "[unknown Python]")


def judge(stacks):
    """Parts those from main() or a thread's work into right, unnamed and wrong ones."""
    right, unnamed, wrong = Stacks(), Stacks(), Stacks()
    for stack, weight in stacks.items():
        frames = own_frames(stack)
        functions = [function for function, _, _ in frames]
        if "main" not in functions and "repeat" not in functions and "descend" not in functions:
            continue
        is_rooted = functions[0] in ROOTS or stack[1] == "[truncated]"
        if not is_rooted or not all(map(is_possible, frames, [*functions[1:], None])):
            wrong[stack] = weight
        else:
            (unnamed if "[unknown Python]" in functions else right)[stack] = weight
    return right, unnamed, wrong


def functions_of(stacks):
    """The same stacks as the thread's name and the program's own functions."""
    plain = Stacks()
    for stack, weight in stacks.items():
        plain[(stack[0], *(frame[0] for frame in own_frames(stack)))] += weight
    return plain


def without_frames(stacks):
    """Those in which the interpreter was at work, and that have none of its language's frames."""
    loops = "_PyEval_EvalFrameDefault", "PyEval_EvalFrameEx"
    return stacks.where(lambda stack: any(frame.startswith(loops) for frame in stack))


def check(stacks, share=0.99):
    """None is wrong, and nearly all are right. Returns those."""
    right, unnamed, wrong = judge(stacks)
    assert not wrong, list(wrong)[0]
    assert right.total() >= share * (right + unnamed + without_frames(stacks)).total() > 0
    return right
