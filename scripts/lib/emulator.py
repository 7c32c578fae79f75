# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU from Debian 13, made to run on this machine.

Before 8.1, an emulated CPU can go on running code that another has patched. Each tracepoint that
is switched on or off is such a patch, and the guest then hangs without a word.
"""

from pathlib import Path

from . import cache, toolchain
from .arch import ARCHES, X86_64, Arch
from .archive import Archive

SUITE = "trixie"
PACKAGES = ("qemu-system-x86", "qemu-system-arm", "qemu-system-riscv", "qemu-system-mips")


def _fill(root: Path) -> None:
    archive = Archive(SUITE, X86_64)
    archive.unpack(archive.with_dependencies(*PACKAGES), root)
    programs = root / "programs"
    programs.mkdir()
    for arch in ARCHES:
        (root / "usr/bin" / arch.qemu).rename(programs / arch.qemu)
    toolchain.relocate(programs, root)


def command(arch: Arch) -> list[str]:
    root = cache.entry(f"toolchains/{SUITE}-qemu", _fill, recipe=" ".join(PACKAGES))
    firmware = ["-L", f"{root}/usr/share/qemu", "-L", f"{root}/usr/share/seabios"]
    return [str(root / "programs" / arch.qemu), *firmware]
