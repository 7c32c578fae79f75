# SPDX-License-Identifier: GPL-2.0-or-later
"""The heap sampler does its program no harm, and its stacks are whole or say why not."""

import os
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import programs
from harness.scopes import HeapRuns, libraries, with_static
from lib.arch import X86_64
from lib.host import CHECKOUT, JOBS, run

MIB = 1 << 20


@pytest.fixture
def runs(beeread, tmp_path):
    return HeapRuns(beeread, tmp_path)


@pytest.fixture(scope="module")
def hazards():
    return programs.compile_for(X86_64, "heap_hazards")


def plugin(name, frame_bytes, *flags):
    defines = (f"-DPLUGIN={name}", f"-DFRAME_BYTES={frame_bytes}")
    return programs.compile_for(X86_64, "heap_hazards", "-shared", "-fPIC", *defines, *flags)


def whole(stacks, *innermost):
    return sum(
        size
        for stack, size in stacks.items()
        if stack[-len(innermost) :] == innermost and "[truncated]" not in stack
    )


def test_a_program_may_register_unwind_tables(runs, hazards):
    stacks = runs.sample(hazards, "registered_tables")
    assert whole(stacks, "main", "registered_tables", "allocate") == 1


def test_luajit_may_throw_through_its_traces(runs):
    script = """
        local function work(n) local t = {} for i = 1, 200 do t[i] = i end error(n) end
        for i = 1, 2000 do pcall(work, i) end
        print("done")
    """
    runs.sample("timeout", "60", "luajit", "-e", script, BEEPROF_HEAP_INTERVAL="1")
    assert runs.stacks("--metric", "alloc_space").through("_Unwind_RaiseException")


def test_the_loaders_lock_may_be_held_also_across_a_fork(runs, hazards):
    stacks = runs.sample(hazards, "loader_lock")
    assert whole(stacks, "allocate") == sum(stacks.values()) == 2


def test_samples_during_another_threads_fork_have_stacks(runs, hazards):
    assert whole(runs.sample(hazards, "during_fork"), "allocate_when_told", "allocate") == 10


@pytest.mark.skipif(
    "Seccomp:\t2" in Path("/proc/self/status").read_text(),
    reason="under a seccomp filter, a wild stack's pages must not vanish while they are read",
)
def test_wild_stacks_and_vanishing_libraries_end_in_a_mark(runs, hazards):
    stacks = runs.sample(hazards, "wild_stack", plugin("first", 256))
    misled = {stack: size for stack, size in stacks.items() if stack[-1] == "misleading"}
    assert {stack[0] for stack in misled} == {"[truncated]"}
    assert sum(misled.values()) == 3004


def test_a_sample_fits_on_a_stack_of_one_page(runs, hazards):
    (stack,) = runs.sample(hazards, "small_stack", LD_BIND_NOW="1")
    assert stack[-2:] == ("fibre", "allocate")


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-O0", "-no-pie"])
def test_signal_frames_and_large_realigned_and_deep_ones(runs, flag):
    stacks = runs.sample(programs.compile_for(X86_64, "heap_hazards", flag), "odd_frames")
    (handled,) = (stack for stack in stacks if "in_handler" in stack)
    assert handled[0] == "_start" and "odd_frames" in handled
    assert handled[-4:] == ("in_handler", "with_realigned_frame", "with_large_frame", "allocate")
    depths = {stack[0]: stack.count("recurse") for stack in stacks if "recurse" in stack}
    assert depths == {"_start": 301, "[truncated]": 499}
    assert "too many frames" in runs.notes()


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_library_in_anothers_place_has_its_own_rules_and_names(runs, hazards, build_id):
    flag = f"-Wl,--build-id={build_id}"
    pair = plugin("first", 256, flag), plugin("other", 512, flag)
    stacks = runs.sample(hazards, "replaced_plugin", *pair)
    for name in ("first", "other"):
        assert whole(stacks, "replaced_plugin", "run", name) == 3


def test_a_sandbox_that_refuses_the_copy_is_named_and_allowing_it_helps(runs, hazards):
    ((stack, size),) = runs.sample(hazards, "refused", "0").items()
    assert (stack[0], size) == ("[truncated]", 1)
    assert "allow rt_sigprocmask" in runs.notes()
    assert whole(runs.sample(hazards, "refused", "1"), "refused", "allocate") == 1
    assert runs.notes() == ""


def test_a_sandbox_that_would_kill_for_the_copy_costs_neither_life_nor_stacks(runs, hazards):
    stacks = runs.sample(hazards, "sandboxed")
    assert whole(stacks, "allocate") == 3
    assert sum(size for stack, size in stacks.items() if stack[-1] == "misleading") == 4


def test_no_compiler_flag_is_advised_for_musl(runs, tmp_path):
    for name in ("linux", "asm-generic", "x86_64-linux-gnu/asm", "zlib.h", "zconf.h"):
        (tmp_path / Path(name).name).symlink_to(f"/usr/include/{name}")
    library, program = tmp_path / "libbeeheap.so", tmp_path / "program"
    variables = (
        *(f"BUILD={tmp_path}", "CC=musl-gcc", "CFLAGS=-O0", f"CPPFLAGS=-idirafter {tmp_path}"),
        "SCOPE_LIBS=/usr/lib/x86_64-linux-gnu/libz.a -Wl,--exclude-libs,ALL",
    )
    run("make", JOBS, *variables, library, cwd=CHECKOUT)
    source = program.with_suffix(".c")
    source.write_text("#include <stdlib.h>\nint main(void) { return !malloc(1 << 20); }\n")
    run("musl-gcc", "-Wl,--eh-frame-hdr", "-o", program, source)
    runs.run(program, LD_PRELOAD=str(library))
    (stack,) = runs.mebibytes("inuse_space")
    assert (stack[0], stack[-1]) == ("[truncated]", "main")
    assert "musl's" in runs.notes() and "-fasync" not in runs.notes()


def test_the_library_uses_no_unwinder_or_list_that_has_a_lock():
    imported = subprocess.check_output(
        ["nm", "-Du", libraries(X86_64) / "libbeeheap.so"], text=True
    )
    assert not [name for name in ("_Unwind_", "backtrace", "dladdr", "dlopen") if name in imported]


@pytest.mark.parametrize("flags", ["-static -Wl,--eh-frame-hdr", "-static-pie"])
def test_a_static_programs_pool_has_whole_stacks(runs, flags):
    runs.run(with_static(X86_64, "allocations", "-DMARKS", *flags.split()))
    assert whole(runs.mebibytes("alloc_space"), "main", "pool_32") in (31, 32)


def test_fork_does_not_become_a_cancellation_point(runs, hazards):
    runs.sample(hazards, "cancelled", BEEPROF_HEAP_INTERVAL="1")


def writer_of(capture):
    for link in Path("/proc").glob("[0-9]*/comm"):
        try:
            if link.read_text() == "beeprof-writer\n":
                if capture in (fd.resolve() for fd in link.with_name("fd").iterdir()):
                    return link.parent
        except OSError:
            continue


def test_the_program_pays_for_neither_its_buffer_nor_a_stalled_writer(runs, hazards):
    settings = {"LD_PRELOAD": f"{libraries(X86_64)}/libbeeheap.so", "BEEPROF_OUT": "run.bee"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([hazards, "linger"], cwd=runs.folder, env=settings, **pipes) as program:
        lockable_bytes = int(program.stdout.readline())
        writer = writer_of(runs.folder / "run.bee")
        ended = os.pidfd_open(int(writer.name))
        os.kill(int(writer.name), signal.SIGSTOP)
        try:
            held = (writer / "cwd").readlink(), (writer / "oom_score_adj").read_text()
            _, said = program.communicate(timeout=50)
        finally:
            os.kill(int(writer.name), signal.SIGCONT)
    select.select([ended], [], [], 60)
    os.close(ended)
    assert lockable_bytes < 16 * MIB
    assert held == (Path("/"), "1000\n")
    assert program.returncode == 0 and b"not complete yet" in said
    assert whole(runs.mebibytes("alloc_space"), "linger", "allocate") == 1


def wait_until_drained(capture):
    """Waits for flushes, of which the last began well after this call."""
    for _ in range(3):
        size = capture.stat().st_size
        while capture.stat().st_size == size:
            time.sleep(0.02)


@pytest.mark.parametrize("buffer, is_enough", [("64K", False), ("8M", True)])
def test_a_dropped_free_is_no_leak(runs, hazards, buffer, is_enough):
    capture = runs.folder / "run.bee"
    settings = {"LD_PRELOAD": f"{libraries(X86_64)}/libbeeheap.so", "BEEPROF_OUT": capture}
    settings["BEEPROF_BUFFER"] = buffer
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([hazards, "frees_unheard"], env=settings, bufsize=0, **pipes) as program:
        program.stdout.readline()
        writer = int(writer_of(capture).name)
        wait_until_drained(capture)
        os.kill(writer, signal.SIGSTOP)
        try:
            program.stdin.write(b"\n")
            program.stdout.readline()
        finally:
            os.kill(writer, signal.SIGCONT)
        wait_until_drained(capture)
        program.communicate(b"\n")
    assert list(runs.mebibytes("inuse_space").values()) == [3]
    (row,) = runs.report().rows("heaps")
    assert row["live"] // MIB == 3
    assert row["peak"] // MIB == (21 if is_enough else 10)
    assert ("frees were lost" in runs.notes()) != is_enough
    runs.replay("out.pb")


def test_a_slow_exit_is_not_taken_for_a_failed_write(runs, hazards):
    slow = programs.compile_for(X86_64, "slow_socket", "-shared", "-fPIC")
    done = runs.run(hazards, "churn", "1", LD_PRELOAD=f"{libraries(X86_64)}/libbeeheap.so {slow}")
    assert done.stderr == ""
