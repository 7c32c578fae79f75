# SPDX-License-Identifier: GPL-2.0-or-later
"""The readers of `make dist-static`, each recording on its own architecture."""

import pytest

from harness.recordings import Stacks
from lib.host import BUILD, CHECKOUT, run

KERNELS = "6.1", "6.1-arm64", "6.1-armhf", "6.1-i386", "6.12-riscv64", "6.1-mipsel"
pytestmark = [pytest.mark.slow, pytest.mark.only_on(*KERNELS)]


def built_reader(name):
    run("make", "dist-static", f"ARCHES={name}", cwd=CHECKOUT)
    return max(BUILD.glob(f"dist-static/beeread-*-{name}"), key=lambda path: path.stat().st_mtime)


def test_the_static_reader_records_a_users_command(guest, workdir):
    reader = built_reader(guest.kernel.arch.name.removesuffix("hf"))
    assert "INTERP" not in run("readelf", "--program-headers", reader)
    if guest.kernel.arch.name == "armhf":
        assert "Tag_CPU_arch: v5TE\n" in run("readelf", "--arch-specific", reader)
    program = guest.compile("three_to_one", "-g")
    guest.run(f"cp {program} /run/hive; {reader} -u nobody -o out.folded -- /run/hive 1")
    assert Stacks.read(workdir / "out.folded").through("main", "first", "heavy")
