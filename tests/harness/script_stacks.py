# SPDX-License-Identifier: GPL-2.0-or-later
"""Judges stacks of tests/programs/known_stacks.lua and .pl by what their sources say."""

import re

from harness.programs import SOURCES, compile_for
from harness.recordings import Stacks
from harness.runtimes import place

TOP = "top"


class Script:
    """A subclass says which function a frame is, or None if it is not the program's."""

    def __init__(self, name, definition):
        self.path = SOURCES / name
        self.lines = ["", *self.path.read_text().splitlines()]
        self.defined_at, self.extents = {}, {TOP: range(len(self.lines))}
        for number, line in enumerate(self.lines):
            if found := re.match(definition, line):
                ends = (f"{found[1]}{end}" for end in ("end", "}", "};"))
                last = min(
                    self.lines.index(end, number) for end in ends if end in self.lines[number:]
                )
                self.defined_at[number] = found[found.lastindex]
                self.extents[found[found.lastindex]] = range(number, last + 1)

    def frames(self, stack):
        """The function, label, file and line of each of the program's own frames."""
        places = [place(frame) for frame in stack[1:]]
        return [(self.function(*at), *at) for at in places if self.function(*at)]

    def callees(self, function, file, line):
        """What the frame may have called, or None if there can be no such frame."""
        if file == self.path.name and (line is None or line in self.extents.get(function, ())):
            return self.lines[line or 0].partition(" calls ")[2].split()
        return None

    def is_right(self, frames):
        for (function, _, file, line), callee in zip(frames, [*frames[1:], None]):
            callees = self.callees(function, file, line)
            if callees is None or (callee and callee[0] not in callees):
                return False
        return frames[0][0] == TOP

    def judge(self, stacks):
        """Parts those of the program's work into right, unnamed and wrong ones."""
        right, unnamed, wrong = Stacks(), Stacks(), Stacks()
        for stack, weight in stacks.items():
            if self.is_unnamed(stack):
                unnamed[stack] = weight
            elif len(frames := self.frames(stack)) > 1:
                (right if self.is_right(frames) else wrong)[stack] = weight
        return right, unnamed, wrong

    def functions(self, stacks):
        plain = Stacks()
        for stack, weight in stacks.items():
            plain[(stack[0], *(frame[0] for frame in self.frames(stack)))] += weight
        return plain

    def check(self, stacks, share=0.99):
        """None is wrong, and so many are right. Returns those, as the program's own functions."""
        right, unnamed, wrong = self.judge(stacks)
        assert not wrong, list(wrong)[0]
        assert right.total() >= share * (right + unnamed).total() > 0, unnamed.most_common(1)
        return self.functions(right)


class Lua(Script):
    LABEL = re.compile(r"(?:(.*) )?<(known_stacks\.lua|made_\w|\[string\])(?::(\d+))?>(?: \(.*\))?")

    def __init__(self):
        super().__init__("known_stacks.lua", r"( *)(?:local )?function (?:\w+[.:])?(\w+)")

    def command(self, arch, interpreter):
        return interpreter, self.path, compile_for(arch, "lua_extension", "-shared", "-fPIC")

    def is_unnamed(self, stack):
        """The interpreter's frames are folded in each stack that has Lua's, but for its root."""
        return any(re.match(r"\[unknown Lua\]|lua_pcall", frame) for frame in stack) or (
            "[truncated]" in stack and any(re.match(r"lua5\.\d\+", frame) for frame in stack)
        )

    def function(self, label, file, line):
        if not (found := self.LABEL.fullmatch(label)):
            return None
        if found[2] != self.path.name:
            return found[2].replace("[string]", "made")
        return self.defined_at.get(int(found[3]), "no such") if found[3] else TOP

    def frames(self, stack):
        """A frame that has no line is written without its file."""
        return [
            (f, label, file or self.path.name, at) for f, label, file, at in super().frames(stack)
        ]

    def callees(self, function, file, line):
        if function.startswith("made"):
            return ["spin"] if line in (None, 1) else None
        return super().callees(function, file, line)

    def is_right(self, frames):
        """A name must be the function's, or that of the variable which held it."""
        names = ((function, self.LABEL.fullmatch(label)[1]) for function, label, _, _ in frames)
        return super().is_right(frames) and all(
            name in (None, "main chunk", "work", function) for function, name in names
        )


class Perl(Script):
    def __init__(self):
        super().__init__("known_stacks.pl", r"( *)(?:sub (?:\w+::)?(\w+)|my \$(\w+) = sub) {")
        self.extents["sort"] = self.extents["sorts"]

    def is_unnamed(self, stack):
        """Or one of its subs or evals lacks its file."""
        return any(
            re.match(r"\[unknown Perl\]|Perl_runops|(main::\w+|\[eval\])$", frame)
            for frame in stack
        )

    def function(self, label, file, line):
        if file == "[eval]" or label.startswith("[eval]"):
            return "eval"
        if anonymous := re.fullmatch(r"main::__ANON__\[known_stacks\.pl:(\d+)\]", label):
            return self.defined_at.get(int(anonymous[1]) - 1, "no such")
        if named := re.fullmatch(r"main::([a-z_]+)|Shape::(area|TIESCALAR|FETCH)", label):
            return named[named.lastindex]
        return {"[top level]": TOP, "[sort block]": "sort"}.get(
            label, label if "::" in label else None
        )

    def callees(self, function, file, line):
        if function == "eval":
            return ["inner"] if file == "[eval]" and line in (1, 2) else None
        return super().callees(function, file, line)


LUA, PERL = Lua(), Perl()
