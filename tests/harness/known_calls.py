# SPDX-License-Identifier: GPL-2.0-or-later
"""Judges stacks of known_stacks.php and known_stacks.rb by what their sources say."""

import re

from harness.programs import SOURCES
from harness.recordings import Stacks
from harness.runtimes import copies_a_page, place

EVALUATED = {1: "first", 2: "second"}  # what each line of the evaluated code calls
TOP_LEVEL = "{main}", "<main>"
C_METHOD = re.compile(r"[A-Z][\w:]*[#.](.+)")


class Program:
    def __init__(self, name, language, loop, definition):
        self.path, self.unknown, self.loop = SOURCES / name, f"[unknown {language}]", loop
        self.lines = ["", *self.path.read_text().splitlines()]
        self.extents = {}
        for number, line in enumerate(self.lines):
            if found := re.search(definition, line):
                self.extents[found[1] or f"{{closure:{number}}}"] = self._extent(number)

    def _extent(self, first):
        indent = re.match(" *", self.lines[first])[0]
        ends = (n for n, line in enumerate(self.lines) if re.match(indent + r"(\}|end)", line))
        return range(first, next(n for n in ends if n > first) + 1)

    def own_frames(self, stack):
        """Each frame of the program or of the code that it makes, and the frame that follows it."""
        frames = list(map(place, stack[1:]))
        is_own = False
        for index, frame in enumerate(frames):
            is_own = (
                frame[1] == self.path.name
                or frame[0] in (self.unknown, "<eval>", "{eval}", *TOP_LEVEL)
                or (is_own and frame[0] in self.extents)  # only its name could be read
            )
            if is_own:
                yield (*frame, frames[index + 1] if index + 1 < len(frames) else None)

    def _is_possible(self, frame, callee):
        function, file, line, next_frame = frame
        if function == self.unknown:
            return True
        if (function in self.extents or function in TOP_LEVEL) and not file:
            lines = self.extents.get(function, range(1, len(self.lines)))
            guesses = ((function, self.path.name, n, next_frame) for n in lines)
            return any(self._is_possible(guess, callee) for guess in guesses)
        if file != self.path.name:
            callees = [EVALUATED[line]] if line else EVALUATED.values()
            return callee is None or callee.rpartition("#")[2] in callees
        name = re.split(r"::|[#.]| in ", function)[-1]
        if name not in TOP_LEVEL and line not in self.extents.get(name, ()):
            return False
        if next_frame and not next_frame[1] and (built_in := C_METHOD.fullmatch(next_frame[0])):
            if built_in[1] not in self.lines[line]:
                return False
        names = (callee or "").partition(" in ")[0], re.split("[#.]", callee or "")[-1]
        said = self.lines[line].partition(" calls ")[2].split()
        return callee in (None, self.unknown) or any(name in said for name in names)

    def judge(self, stacks):
        """Parts the stacks that have frames of the program into right, unnamed and wrong ones."""
        right, unnamed, wrong = Stacks(), Stacks(), Stacks()
        for stack, weight in stacks.items():
            frames = list(self.own_frames(stack))
            functions = [frame[0] for frame in frames]
            if not frames:
                continue
            roots = *TOP_LEVEL, "block in threads", "block in fibers", self.unknown
            if functions[0] not in roots or not all(
                map(self._is_possible, frames, [*functions[1:], None])
            ):
                wrong[stack] = weight
            else:
                (unnamed if self.unknown in functions else right)[stack] = weight
        return right, unnamed, wrong

    def check(self, stacks):
        """None is wrong, and 99% of those in which the interpreter ran are right. Returns those."""
        right, unnamed, wrong = self.judge(stacks)
        native = stacks.where(lambda stack: any(frame.startswith(self.loop) for frame in stack))
        native = native.where(lambda stack: not copies_a_page(stack))
        print(f"{right.total()} right, {unnamed.total()} unnamed, {native.total()} only native")
        assert not wrong, list(wrong)[0]
        assert right.total() >= 0.99 * (right + unnamed + native).total() > 0
        return right


PHP = Program("known_stacks.php", "PHP", "execute_ex", r"^[ a-z(]*function (\w*) ?\(")
RUBY = Program("known_stacks.rb", "Ruby", "rb_vm_exec", r"^ *def (?:self\.)?(\w+)")
