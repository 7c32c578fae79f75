# SPDX-License-Identifier: GPL-2.0-or-later
"""What the summary advises for cut stacks: each remedy is followed, and must make them whole."""

import shutil
import subprocess

import pytest

from harness.recordings import Stacks

pytestmark = pytest.mark.only_on("6.1")
NO_TABLES = "-fno-asynchronous-unwind-tables"


def cuts_of(summary):
    return "\n".join(line for line in summary.splitlines() if " cut in " in line)


def leaves_of(workdir):
    stacks = Stacks.read(workdir / "out.folded").through("leaf")
    assert stacks
    return stacks


def are_whole(stacks):
    return stacks == stacks.through("_start", "main", "leaf")


def record(guest, workdir, flags, argument=""):
    """Gives the summary's lines on cut stacks, and whether those in leaf() are whole."""
    program = guest.compile("cut_stacks", "-g0", *flags)
    done = guest.run(
        f"""
        cp {program} /var/tmp/program
        beeread --no-inlines -o out.folded -- /var/tmp/program {argument}
        """
    )
    return cuts_of(done.stderr), are_whole(leaves_of(workdir))


def test_the_compiler_flag_mends_a_file_without_tables(guest, workdir):
    advice, is_whole = record(guest, workdir, [NO_TABLES])
    assert "-fasynchronous-unwind-tables" in advice and not is_whole
    assert record(guest, workdir, [NO_TABLES, "-fasynchronous-unwind-tables"])[1]


def test_no_flag_is_advised_for_assembly_in_a_file_with_tables(guest, workdir):
    advice, is_whole = record(guest, workdir, [], "assembly")
    assert "may be assembly" in advice and "-f" not in advice and not is_whole


def test_a_frame_pointer_mends_generated_code(guest, workdir):
    advice, is_whole = record(guest, workdir, [], "generated")
    assert "have its runtime keep one" in advice and "-f" not in advice and not is_whole
    assert record(guest, workdir, ["-DKEEPS_FRAME_POINTER"], "generated")[1]


def test_unstripped_files_mend_deferred_stacks(guest, beeread, workdir):
    (workdir / "symfs").mkdir()
    built = shutil.copy(guest.compile("cut_stacks", NO_TABLES), workdir / "symfs")
    subprocess.run(["strip", "-g", "-o", workdir / "cut_stacks", built], check=True)
    guest.run(
        """
        cp cut_stacks /var/tmp
        cp $(grep -o '/.*/libc.so.6' /proc/self/maps | head -1) symfs
        beeread --no-inlines --defer-unwind -D - -- /var/tmp/cut_stacks > x.bee
        """
    )

    def replay(*options):
        command = [beeread, "-i", "x.bee", "--no-inlines", "-o", "out.folded", *options]
        done = subprocess.run(command, cwd=workdir, check=True, capture_output=True, text=True)
        return cuts_of(done.stderr), are_whole(leaves_of(workdir))

    advice, is_whole = replay()
    assert "--symfs DIR" in advice and not is_whole
    assert replay("--symfs", "symfs")[1]
