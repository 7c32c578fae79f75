# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs tests/programs/Known.java, and judges recorded stacks by those that it printed."""

import collections
import re

from harness.programs import SOURCES
from harness.recordings import Stacks
from lib import jdks

THREAD = "known-stacks-é€-"
Verdict = collections.namedtuple("Verdict", "right wrong doubtful")


def command(version=jdks.DEBIAN, *flags, arch=None):
    """The words that come before the time and the scenes. An arch is for a foreign guest."""
    classes = jdks.compile_classes(SOURCES / "Known.java")
    jvm = jdks.from_debian(arch) if arch else [str(jdks.home(version) / "bin/java")]
    return [*jvm, *flags, "-cp", str(classes), "Known"]


def is_own(name):
    """Known's, but not one that the JVM made for a lambda, which stack traces leave out."""
    return name.startswith("Known") and "$$Lambda" not in name


def true_paths(printed):
    """Each stack of Known's methods as (name, line) pairs, outermost first."""
    for line in re.findall(r"^stack (.*)", printed, re.M):
        frames = (word.rsplit(":", 1) for word in line.split())
        yield tuple((name, int(number)) for name, number in frames if is_own(name))


def own_path(stack):
    """The same of a stack that was folded with --lines. A frame with no line has 0."""
    frames = (re.match(r"([^ ]*?)(?: \(.*?(?::(\d+))?\))?(?:_\[\w\])?$", f) for f in stack[1:])
    return tuple((m[1], int(m[2] or 0)) for m in frames if m and is_own(m[1]))


def judge(stacks, printed):
    """Sorts the stacks of the scenes. A cut one, or one with a nameless frame, is doubtful."""
    paths = set(true_paths(printed))
    # The innermost method may be anywhere in itself. Its callers' lines must be exact.
    places = {(*path[:i], path[i][0]) for path in paths for i in range(len(path))}
    names = {name for path in paths for name, _ in path}
    calls = {(a, b[0]) for path in paths for a, b in zip(path, path[1:])}
    verdict = Verdict(Stacks(), Stacks(), Stacks())
    for stack, weight in stacks.items():
        path = own_path(stack)
        is_doubtful = any(frame.startswith(("[truncated", "[unknown", "[jit")) for frame in stack)
        if not path and not (is_doubtful and stack[0].startswith("known")):
            continue
        # Code that sets a scene up reports no stacks.
        if any(name not in names and "$Copy" not in name for name, _ in path):
            continue
        if not is_doubtful:
            is_right = (*path[:-1], path[-1][0]) in places or path[-1][0] == "Known.trace"
            (verdict.right if is_right else verdict.wrong)[stack] = weight
        elif any(frame.startswith("[unknown") for frame in stack[2:]):
            verdict.doubtful[stack] = weight
        else:
            is_possible = all((a, b[0]) in calls for a, b in zip(path, path[1:]))
            (verdict.doubtful if is_possible else verdict.wrong)[stack] = weight
    return verdict


def ends_in_java(stack):
    return bool(re.fullmatch(r"(\w+\.)+[A-Z][\w$]*\.[\w$<>]+", stack[-1]))
