# SPDX-License-Identifier: GPL-2.0-or-later
"""Code that is all but the same as other code keeps its own names and lines."""

import collections
import re

import pytest

from harness import interpreters, runtimes
from harness.script_stacks import LUA
from lib.arch import X86_64

FILE = "a_long_name_for_a_file_that_differs_only_at_its_end_"
WORK_LINE = 602
# Each makes a function over and over, and its file's name too. Its work is in the same line, but
# for "lower". At first it lasts, so that it is read.
PROGRAMS = {
    "python": f"""# coding: utf-8
import marshal, time
def spin(): time.sleep(0.002 if turn else 0.15)
def stored(file, before, after):
    text = "def made():\\n" + 600 * " x = 1\\n" + before + " spin()\\n" + after + " x = 2"
    return marshal.dumps(compile(text, "✓{FILE}" + file, "exec").co_consts[0])
CODES = stored("a", "", "\\n"), stored("a", "\\n", ""), stored("b", "", "\\n")
def run(number): type(run)(marshal.loads(CODES[number]), globals())()
def usual(): run(0)
def lower(): run(1)
def elsewhere(): run(2)
for turn in range(40): usual(); lower(); elsewhere()
""",
    "lua": f"""function spin()
  local t = os.clock() + (turn == 1 and 0.1 or 0.001) while os.clock() < t do end
end
alias = spin
function run(file, before, callee, after)
  collectgarbage()
  local text = ("x = 1\\n"):rep(601) .. before .. callee .. "()\\n" .. after .. "x = 2"
  local made = (loadstring or load)(text, "@{FILE}" .. file)
  made()
end
function usual() run("a", "", "spin", "\\n") end
function lower() run("a", "\\n", "spin", "") end
function elsewhere() run("b", "", "spin", "\\n") end
function renamed() run("a", "", "alias", "\\n") end
for n = 1, 40 do turn = n usual() lower() elsewhere() renamed() end
""",
    "ruby": f"""def spin; sleep($turn == 0 ? 0.15 : 0.002); end
def run(file, before, after)
  3.times {{ GC.start }}
  text = "def made\\n" + "$x = 1\\n\\n" * 300 + before + "spin\\n" + after + "$x = 2 end"
  eval(text, nil, "{FILE}" + file)
  made
  Object.send(:remove_method, :made)
end
def usual; run("a", "", "\\n"); end
def lower; run("a", "\\n", ""); end
def elsewhere; run("b", "", "\\n"); end
20.times {{ |n| $turn = n; usual; lower; elsewhere }}
""",
}


def run_script(tmp_path, language, version, text):
    (tmp_path / "main").write_text(text)
    runtimes.trace(tmp_path / "a.bee", *interpreters.command(language, version), tmp_path / "main")
    return runtimes.replay(tmp_path / "a.bee")


@pytest.fixture
def same_addresses(monkeypatch):
    """Without its caches, malloc() gives out the same addresses each time."""
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0")


@pytest.mark.long
@interpreters.each(*PROGRAMS)
def test_code_that_is_made_again_never_has_its_forerunners_place(
    beeread, tmp_path, same_addresses, language, version
):
    stacks, said = run_script(tmp_path, language, version, PROGRAMS[language])
    places = collections.defaultdict(set)
    for stack in map(";".join, stacks):
        maker = re.search(r"\b(usual|lower|elsewhere|renamed)\b", stack)
        if made := re.search(rf"\(✓?{FILE}(\w):(\d+)\);(?:Object#)?(spin|alias)\b", stack):
            places[maker[1]].add((made[1], int(made[2]), made[3]))
    right = {
        "usual": ("a", WORK_LINE, "spin"),
        "lower": ("a", WORK_LINE + 1, "spin"),
        "elsewhere": ("b", WORK_LINE, "spin"),
        "renamed": ("a", WORK_LINE, "alias"),
    }
    assert places and places == {maker: {right[maker]} for maker in places}
    assert "soon gone" in said or "[unknown" in said or len(places) >= 3


@pytest.mark.long
@interpreters.each("lua")
def test_a_renamed_function_does_not_keep_its_old_name(
    beeread, tmp_path, same_addresses, language, version
):
    """Each line calls under another name, whose string takes the place of the one before."""
    text = """function spin() local t = os.clock() while os.clock() < t + 0.15 do end end
        load = loadstring or load setmetatable(_G, { __index = function() return spin end })
        function run(n) collectgarbage() collectgarbage();
            load("name_" .. n .. "()", "@made")() end"""
    text += "".join(f"\nrun({line})" for line in range(5, 10))
    # The first name must be read while it is in use, however long the walks take to begin.
    text = text.replace("run(5)", "run(5) run(5)")
    stacks, _ = run_script(tmp_path, language, version, text)
    found = (re.search(r"\(main:([5-9])\).*;name_(\d) <", ";".join(stack)) for stack in stacks)
    pairs = {match.groups() for match in found if match}
    assert pairs and all(line == name for line, name in pairs)


@pytest.mark.long
@interpreters.each("perl")
def test_a_sub_does_not_get_the_package_that_took_its_place(beeread, tmp_path, language, version):
    text = """sub run { my $package = shift;
        eval "package $package; sub work { select undef, undef, undef, $turn ? 0.002 : 0.15 }";
        $package->work; delete ${"${package}::"}{work}; delete $::{"${package}::"} }
        sub a { run("Pa") }
        sub b { run("Pb") }
        for $turn (0 .. 60) { a(); b() }"""
    stacks, _ = run_script(tmp_path, language, version, text)
    found = (re.search(r"main::(\w) .*;P(\w)::work", ";".join(stack)) for stack in stacks)
    pairs = {match.groups() for match in found if match}
    assert pairs and pairs <= {("a", "a"), ("b", "b")}


def test_a_file_of_ruby_is_not_taken_for_the_one_that_its_link_led_to_before(beeread, tmp_path):
    for name in "first", "second":
        (tmp_path / f"{name}.rb").write_text("sleep 0.15")
    text = """Dir.chdir(__dir__)
        def run(name) = (File.symlink(name, "link.rb"); load "./link.rb"; File.unlink("link.rb"))
        run("first.rb"); GC.start; run("second.rb"); sleep 0.15"""
    stacks, _ = run_script(tmp_path, "ruby", "3.1", text)
    files = {runtimes.place(frame)[1] for stack in stacks for frame in stack}
    assert files & {"link.rb", "first.rb", "second.rb"} == {"link.rb"}


def test_a_long_function_of_python_has_only_the_lines_that_are_proved(beeread, tmp_path):
    sleep = " time.sleep(0.15)\n"
    text = "import time\ndef made():\n" + sleep + 4000 * " x = 1\n" + sleep + "made()\n" + sleep[1:]
    stacks, said = run_script(tmp_path, "python", "debian", text)
    frames = {frame for stack in stacks for frame in stack if frame.startswith("made")}
    lines = {runtimes.place(frame)[2] for frame in frames}
    assert None in lines and 4004 not in lines and "have no file or line" in said


def test_a_long_chunk_of_lua_has_only_the_lines_that_are_proved(beeread, tmp_path):
    text = """function spin() local t = os.clock() while os.clock() < t + 0.1 do end end
        load("spin()\\n" .. ("x = 1\\n"):rep(17000) .. "spin() x = 2", "=chunk")() spin()"""
    stacks, said = run_script(tmp_path, "lua", "5.4", text)
    frames = {frame for stack in stacks for frame in stack if "<chunk>" in frame}
    assert "main chunk <chunk>" in frames and "have no file or line" in said
    assert frames <= {"main chunk <chunk>", "main chunk <chunk> (chunk:1)"}


@interpreters.each("php")
def test_names_with_one_hash_are_told_apart(beeread, tmp_path, language, version):
    """PHP's hash of "Ez" is that of "FY"."""
    body = "{ static function work() { for ($i = 0; $i < 300000; $i++); } }"
    text = f"""<?php class Ez {body} class FY {body}
        function first() {{ Ez::work(); }}
        function second() {{ FY::work(); }}
        for ($n = 0; $n < 100; $n++) {{ first(); second(); }}
        usleep(200000);"""
    stacks = runtimes.without_lines(run_script(tmp_path, language, version, text)[0])
    calls = {stack[stack.index("{main}") + 1 :][:2] for stack in stacks if "{main}" in stack}
    assert {call for call in calls if call[1:] and call[1].endswith("::work")} == {
        ("first", "Ez::work"),
        ("second", "FY::work"),
    }


@interpreters.each("perl")
def test_children_that_load_different_files_keep_their_own(beeread, tmp_path, language, version):
    for letter in "ab":
        (tmp_path / (FILE + letter)).write_text("select undef, undef, undef, 0.3; 1;\n")
    text = f"""sub child {{ return if fork; require "{tmp_path}/{FILE}$_[0]"; exit }}
        sub a {{ child("a") }}
        sub b {{ child("b") }}
        select undef, undef, undef, 0.1;
        a(); b(); wait; wait;"""
    stacks, _ = run_script(tmp_path, language, version, text)
    found = (re.search(rf"main::(\w) .*\({FILE}(\w):1\)", ";".join(stack)) for stack in stacks)
    assert {match.groups() for match in found if match} == {("a", "a"), ("b", "b")}


@pytest.mark.parametrize("language, version", [("lua", "5.4"), ("perl", "5.36")])
def test_a_child_that_has_ended_is_named_from_its_parent(beeread, tmp_path, language, version):
    """Each has a function to itself, and is gone long before its stacks are read."""
    numbers = range(20)
    if language == "perl":
        wait = "select undef, undef, undef, %s"
        lines = [f"sub child_{n} {{ {wait % 0.01}; exit }}" for n in numbers]
        lines += [wait % 0.5 + ";", *(f"fork ? wait : child_{n}();" for n in numbers), wait % 0.3]
    else:
        load = f"package.loadlib('{LUA.command(X86_64, '')[-1]}', 'extension_%s')"
        lines = [f"function child_{n}() sleep(0.01) os.exit() end" for n in numbers]
        lines += [f"sleep, fork = {load % 'sleep'}, {load % 'fork'} sleep(0.5)"]
        lines += [*(f"if fork() then child_{n}() end" for n in numbers), "sleep(0.3)"]
    stacks, said = run_script(tmp_path, language, version, "\n".join(lines))
    named = set(re.findall(r"child_(\d+) [^;]*\(main:(\d+)\)", ";".join(map(";".join, stacks))))
    assert named and all(int(line) == int(number) + 1 for number, line in named)
    assert "gone" not in said
