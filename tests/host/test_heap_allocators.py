# SPDX-License-Identifier: GPL-2.0-or-later
"""Every way to allocate and free is followed or reported, and none shows as a leak."""

import os
from collections import Counter

import pytest

from harness import programs
from harness.scopes import HeapRuns, libraries
from lib.arch import X86_64

ALLOCATORS = {
    "glibc": (),
    "jemalloc": ("-DJEMALLOC", "-l:libjemalloc.so.2"),
    "tcmalloc": ("-DTCMALLOC", "-l:libtcmalloc_minimal.so.4"),
    "mimalloc": ("-DMIMALLOC", "-l:libmimalloc.so.2"),
}
PLAIN = "-DRELEASE=free(last)"  # instead of the entry points of glibc
OWN_MALLOC = str(programs.SOURCES / "own_malloc.c")


@pytest.fixture
def runs(beeread, tmp_path):
    return HeapRuns(beeread, tmp_path)


def ways(*flags):
    return programs.compile_for(X86_64, "heap_ways.cc", *flags)


def plugin(*flags):
    return ways("-DLIBRARY", "-shared", "-fPIC", *flags)


def own_library(*flags):
    return str(programs.compile_for(X86_64, "own_malloc", "-shared", "-fPIC", *flags))


def by_site(stacks):
    sites = Counter()
    for stack, size in stacks.items():
        assert not any(frame.startswith(("hook_", "[truncated]")) for frame in stack)
        sites.update({frame: size for frame in stack if frame.startswith(("keep_", "drop_"))})
    return sites


def assert_all_is_followed(runs, *command):
    allocated = by_site(runs.sample(*command))
    assert len(runs.printed) == 15
    assert allocated == dict.fromkeys(runs.printed, 1)
    assert by_site(runs.mebibytes("heap")) == {name: 1 for name in allocated if "keep_" in name}
    assert runs.notes() == ""


@pytest.mark.parametrize("binding", ["-Wl,-z,lazy", "-Wl,-z,now -fno-plt"])
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_entry_point_counts_once(runs, allocator, binding):
    assert_all_is_followed(runs, ways(*ALLOCATORS[allocator], *binding.split()))


@pytest.mark.parametrize(
    "programs_allocator, plugins_allocator, mode",
    [
        ("jemalloc", "jemalloc", 0),
        ("jemalloc", "jemalloc", os.RTLD_DEEPBIND),
        ("glibc", "glibc", os.RTLD_DEEPBIND),
        ("jemalloc", "glibc", os.RTLD_DEEPBIND),
    ],
)
def test_a_plugin_is_followed_however_it_binds(runs, programs_allocator, plugins_allocator, mode):
    program = ways(*ALLOCATORS[programs_allocator])
    assert_all_is_followed(runs, program, plugin(*ALLOCATORS[plugins_allocator]), str(mode))


def test_an_allocator_in_the_program_is_reported_and_followed_once_it_is_shared(runs):
    inside = ways(PLAIN, "-x", "c", OWN_MALLOC)
    runs.run(inside, LD_PRELOAD=f"{libraries(X86_64)}/libbeeheap.so")
    assert "heap_ways: what an allocator of its own" in runs.notes()
    assert "nothing was lost" not in runs.run(runs.beeread, "-i", "run.bee", "-o", "x.pb").stderr
    assert by_site(runs.sample(ways(PLAIN, own_library())))["keep_new"] == 1
    assert runs.notes() == ""


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_a_plugin_with_its_own_malloc_is_reported(runs, style):
    own = plugin(PLAIN, "-x", "c", OWN_MALLOC, "-Wl,-Bsymbolic", f"-Wl,--hash-style={style}")
    (runs.folder / "plugin.so").symlink_to(own)
    assert "keep_malloc" not in by_site(runs.sample(ways(), "./plugin.so", "0"))
    assert "plugin.so: what an allocator of its own" in runs.notes()


@pytest.mark.parametrize("name", ["own_malloc", "libmimalloc.so.2"])
def test_frees_that_cannot_be_seen_are_reported_and_never_a_leak(runs, name):
    if name == "own_malloc":
        flags = "-DRELEASE=own_release(last)", own_library("-Wl,-Bsymbolic")
    else:
        flags = "-DRELEASE=mi_reallocn(last, 1, 1)", "-DNO_THROW", f"-l:{name}"
    assert by_site(runs.sample(ways(*flags)))["drop_released"] == 1
    assert f"{name}: it can free memory without" in runs.notes()
    (row,) = runs.report().rows("heaps")
    assert row["live"] == 0
