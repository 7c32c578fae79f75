# SPDX-License-Identifier: GPL-2.0-or-later
"""CRuby's frames, from the module's own walk run under ptrace. See also the guest's tests."""

import collections
import re
import struct
import subprocess
from pathlib import Path

import pytest

from harness import interpreters, runtimes
from harness.known_calls import RUBY

DEBIAN = "/usr/bin/ruby3.1", "--disable-gems"
LIBRARY = Path("/usr/lib/x86_64-linux-gnu/libruby-3.1.so.3.1")
PARTS = "plain", "objects", "closures", "through_c", "deep", "evaluated", "fibers", "forked"

Recording = collections.namedtuple("Recording", "capture stacks said")


@pytest.fixture(scope="module", params=interpreters.versions("ruby"))
def ruby(request, beeread):
    return interpreters.command("ruby", request.param)


@pytest.fixture(scope="module")
def recording(ruby, tmp_path_factory):
    """Of a process that already runs. It ends with a wait, so that all its code can be read."""
    capture = tmp_path_factory.mktemp("ruby") / "known.bee"
    with runtimes.started(*ruby, RUBY.path, "0.2", "wait", *PARTS, "threads", "chains") as program:
        runtimes.attach(capture, program)
    return Recording(capture, *runtimes.replay(capture))


def run_script(ruby, tmp_path, text, options=()):
    (tmp_path / "a.rb").write_text(text)
    runtimes.trace(tmp_path / "a.bee", *ruby, tmp_path / "a.rb", options=options)
    return runtimes.replay(tmp_path / "a.bee")


def test_no_stack_is_wrong_and_nearly_all_are_right(recording):
    RUBY.check(recording.stacks)


@pytest.mark.parametrize(
    "chain",
    [
        "<main>;Object#main;Object#repeat;Object#plain;Object#inner;Object#spin",
        "Object#objects;Class#new;Geometry::Shape#initialize;Object#spin",
        "Object#objects;Measured#area;Object#spin",
        "Object#objects;Geometry::Shape.größe_with_a_name_of_great_length;Object#spin",
        "Object#closures;block in closures;Object#first;Object#spin",
        "Object#closures;Integer#times;block in closures;Object#second;Object#spin",
        "Object#evaluated;Kernel#eval;<eval>;Object#first;Object#spin",
        "Object#evaluated;Kernel#eval;<eval>;Object#second;Object#spin",
        "block in fibers;Object#in_fiber;Object#spin",
        "block in threads;Object#repeat;Object#in_thread;Object#spin",
        "Object#forked;Object#repeat;Object#in_child;Object#spin",
        "Object#long_chain;Object#nap;Kernel#sleep",
    ],
)
def test_each_kind_of_call_is_found(recording, chain):
    assert any(chain in ";".join(stack) for stack in runtimes.without_lines(recording.stacks))


def test_deep_recursion_is_whole(recording):
    deep = runtimes.without_lines(recording.stacks).through("Object#descend", "Object#spin")
    assert {stack.count("Object#descend") for stack in deep} == {401}


def test_threads_and_fibers_are_whole(recording):
    stacks = runtimes.without_lines(recording.stacks)
    for begun in stacks.through("Object#in_fiber"), stacks.through("Object#in_thread"):
        assert begun and not begun.through("[truncated]")


def test_an_extensions_frames_stand_between_rubys(recording):
    for callee in "Geometry::Shape#to_json", "Float#to_s":
        stacks = runtimes.without_lines(recording.stacks).through(callee)
        chain = rf"State#generate(;generator\.so\+\w+)+;{callee}"
        assert stacks and all(re.search(chain, ";".join(stack)) for stack in stacks)


def test_the_interpreters_frames_show_only_on_request(recording):
    shown = runtimes.without_lines(runtimes.replay(recording.capture, "--interpreter-frames")[0])
    block = "block in closures", "Object#second"
    whole = shown.through("rb_vm_exec", "<main>", "Integer#times", "rb_vm_exec", *block)
    assert whole.total() == runtimes.without_lines(recording.stacks).through(*block).total() > 0


def test_only_a_thread_that_could_run_waits_for_the_gvl(recording):
    stacks = runtimes.without_lines(recording.stacks)
    assert stacks.through("Object#in_thread", "[waiting for the GVL]")
    for alone in stacks.through("Object#nap"), stacks.through("Object#plain"):
        assert alone and not alone.through("[waiting for the GVL]")


def test_lines_far_into_a_long_method(ruby, tmp_path):
    """Ruby indexes the lines of the first instructions in one way, and of later ones in another."""
    steps = "".join(f"  n += 1; n += 2\n  at_{number}\n" for number in range(3, 300, 2))
    callees = "".join(f"def at_{n}; 5000.times {{}}; end\n" for n in range(3, 300, 2))
    text = f"def long(n)\n{steps}end\n{callees}20.times {{ long(0) }}\nsleep 0.3\n"
    stacks, _ = run_script(ruby, tmp_path, text)
    calls = re.findall(r"long \(a.rb:(\d+)\);Object#at_(\d+)", "\n".join(map(";".join, stacks)))
    assert len(set(calls)) >= 10 and all(line == callee for line, callee in calls)


@pytest.mark.long
def test_samples_in_the_middle_of_calls(ruby, tmp_path):
    """Nearly all of its time goes into pushing and popping frames."""
    stacks, _ = run_script(
        ruby,
        tmp_path,
        """
        def only_a(x); x; end
        def only_b(x, y); z = y; z; end
        def a(x); only_a(x); 1.times { only_a(x) }; end
        def b(x); only_b(x, x); 1.times { only_b(x, x) }; end
        i = 0
        (a(i); b(i)) while (i += 1) < 3_000_000
        """,
    )
    calls = runtimes.without_lines(stacks)
    for name, other in "ab", "ba":
        inside = calls.through(f"Object#{name}")
        assert inside.through(f"Object#only_{name}") and not inside.through("[unknown Ruby]")
        assert not any(frame.endswith(f"only_{other}") for stack in inside for frame in stack)


@pytest.mark.long
def test_code_that_is_freed_or_moved_is_never_misnamed(ruby, tmp_path):
    """Its names are too long to be copied with a stack, and differ only at their ends."""
    stacks, said = run_script(
        ruby,
        tmp_path,
        """
        def run(n)
          name = format("a_method_that_is_soon_gone_%06d", n)
          made = Class.new
          made.class_eval("def #{name}; 1.times { 40000.times {} }; end", "#{name}.rb")
          made.new.send(name)
          n % 16 == 0 ? GC.compact : GC.start(full_mark: false)
        end
        def even(n); run(2 * n); end
        def odd(n); run(2 * n + 1); end
        150.times { |n| even(n); odd(n) }
        """,
    )
    named = 0
    for stack in stacks:
        if numbers := set(re.findall(r"gone_(\d+)", ";".join(stack))):
            assert len(numbers) == 1, stack
            # What is first read amid a compaction may lack its class.
            callers = re.findall(r";(?:Object#)?(even|odd)\b", ";".join(stack))
            assert callers == [("even", "odd")[int(numbers.pop()) % 2]], stack
            named += 1
    count = re.search(r"\[unknown Ruby\] in ([\d,]+) stack", said)[1]
    assert named and int(count.replace(",", "")) == stacks.through("[unknown Ruby]").total()


def test_an_unknown_version_keeps_its_native_frames(beeread, tmp_path):
    """Ruby itself checks the number as it starts, so that is changed only afterwards."""
    symbols = subprocess.check_output(["readelf", "-W", "--dyn-syms", LIBRARY], text=True)
    offset = int(re.search(r": (\w+) .* ruby_api_version\n", symbols)[1], 16)
    with runtimes.started(*DEBIAN, RUBY.path, "0.2", "wait", "plain", "forked") as program:
        start = re.search(r"(\w+)-.*/libruby", Path(f"/proc/{program.pid}/maps").read_text())[1]
        with open(f"/proc/{program.pid}/mem", "r+b", buffering=0) as memory:
            memory.seek(int(start, 16) + offset)
            memory.write(struct.pack("<2I", 3, 99))
        runtimes.attach(tmp_path / "a.bee", program)
    stacks, said = runtimes.replay(tmp_path / "a.bee")
    assert runtimes.without_lines(stacks).through("rb_vm_exec")
    assert not any("spin" in frame for stack in stacks for frame in stack)
    assert said.count("beeread does not know Ruby 3.99, whose stacks have only native frames") == 1
