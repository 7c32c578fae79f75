# SPDX-License-Identifier: GPL-2.0-or-later
"""Code that no plain mapping of a file shows. One recording serves all the cases."""

import shutil
import struct
import zipfile

import pytest

from harness.recordings import BACKGROUND, Stacks

pytestmark = pytest.mark.needs("x86_64")

# `start NAME ARGS` leaves that program stopped, as ${pids[NAME]}, and `spin NAME [TICKS]` runs it.
SCRIPT = """
declare -A pids
start() {{
    NAME=$1 "${{@:2}}" > /run/$1.log & pids[$1]=$!
    until test -s /run/$1.log; do kill -0 $!; sleep 0.05; done
    kill -STOP $!
}}
ticks() {{ local stat; read -a stat < /proc/$1/stat; now=$((stat[13] + stat[14])); }}
spin() {{
    local pid=${{pids[$1]}}
    ticks $pid; local end=$((now + ${{2:-30}}))
    kill -CONT $pid
    while ticks $pid; ((now < end)); do sleep 0.1; done
    kill -STOP $pid
}}
set_clock() {{ date -s @$(($(date +%s) + $1)) > /dev/null; }}

for how in copy mremap other; do start old-$how ./program $how; done
start lld ./by_lld copy
start old-archive ./program archive app.apk {offsets}
start open ./program jit open
start closed ./program jit closed
start stale ./program jit closed
touch -d '-3 days' /tmp/perf-${{pids[open]}}.map /tmp/perf-${{pids[stale]}}.map
set_clock 86400; trap 'set_clock -86400' EXIT

start_recording -d 10m -o out.folded
for how in copy mremap other; do start $how ./program $how; done
start archive ./program archive app.apk {offsets}
test ! -e narrow || start narrow ./narrow clock
for name in ${{!pids[@]}}; do spin $name; done
test ! -e narrow || spin narrow 300
end_recording
kill -KILL ${{pids[@]}}
"""


def write_archive(path, libraries):
    """Each library starts on a page, as zipalign arranges. Gives where."""
    offsets = []
    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = b"signed"
        archive.writestr("manifest", "text" * 999, zipfile.ZIP_DEFLATED)
        for name, library in libraries.items():
            entry = zipfile.ZipInfo(f"lib/{name}.so")
            start = archive.fp.tell() + 30 + len(entry.filename) + 4
            entry.extra = struct.pack("<HH", 0xD935, -start % 4096) + bytes(-start % 4096)
            archive.writestr(entry, library.read_bytes())
            offsets.append(start + -start % 4096)
    return offsets


@pytest.fixture(scope="module")
def recorded(guest):
    folder = guest.new_workdir()
    builds = {"program": [], "by_lld": ["-fuse-ld=lld"]}
    if "CONFIG_IA32_EMULATION" in guest.config:
        builds["narrow"] = ["-m32"]
    for name, flags in builds.items():
        shutil.copy2(guest.compile("hidden_code", "-g", *flags), folder / name)
    # One that needs no other would have its entry point taken for a program's.
    flags = "-g", "-shared", "-nostdlib", "-Wl,--no-as-needed", "-lc"
    libraries = {
        name: guest.compile("hidden_code", *flags, f"-DLIBRARY={name}", f"-Wl,-e,{name}")
        for name in ("alpha", "beta")
    }
    offsets = " ".join(map(str, write_archive(folder / "app.apk", libraries)))
    done = guest.run(BACKGROUND + SCRIPT.format(offsets=offsets), cwd=folder, timeout=400)
    return Stacks.read(folder / "out.folded"), done.stderr


def of_thread(recorded, name):
    return recorded[0].where(lambda stack: stack[0] == name)


@pytest.mark.parametrize("thread", ["copy", "mremap", "old-copy", "old-mremap", "lld"])
def test_text_that_was_moved_keeps_its_names_and_callers(recorded, thread):
    stacks = of_thread(recorded, thread)
    assert stacks.through("main", "moved", "inlined").total() >= 10
    assert not stacks.through("[jit]")


@pytest.mark.parametrize("thread", ["other", "old-other"])
def test_other_code_in_the_place_of_text_does_not_get_its_names(recorded, thread):
    stacks = of_thread(recorded, thread)
    assert stacks.through("[jit]").total() >= 10
    assert not stacks.through("moved")


@pytest.mark.parametrize("thread", ["archive", "old-archive"])
def test_libraries_in_an_archive_have_names_and_callers(recorded, thread):
    stacks = of_thread(recorded, thread)
    for function in "alpha", "beta":
        assert stacks.through("main", function, "inlined")
    assert not stacks.through("[jit]")


@pytest.mark.parametrize("thread", ["open", "closed"])
def test_a_jit_map_outlasts_a_step_of_the_clock(recorded, thread):
    assert of_thread(recorded, thread).through("generated").total() >= 10


def test_a_jit_map_from_before_its_process_is_refused_with_a_note(recorded):
    assert of_thread(recorded, "stale").through("[jit]").total() >= 10
    assert not of_thread(recorded, "stale").through("generated")
    assert "was not written in its process's lifetime" in recorded[1]


@pytest.mark.needs("IA32_EMULATION")
@pytest.mark.needs("3.15")  # when that vDSO got its clocks
def test_stacks_lead_out_of_the_32_bit_vdso(recorded):
    stacks = of_thread(recorded, "narrow")
    in_vdso = stacks.where(lambda stack: any("vdso" in f and "_[k]" not in f for f in stack))
    assert in_vdso.total() >= 10
    assert in_vdso.through("main", "read_clock") == in_vdso
    assert not in_vdso.through("[truncated]")
