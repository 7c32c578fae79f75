# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds of Node for tests and benchmarks: Debian 12's libnode, and others from conda-forge."""

from pathlib import Path

from . import cache
from .arch import X86_64, Arch
from .archive import Archive
from .host import run


def from_conda(version: int) -> list[str]:
    """The command that runs it."""

    def install(folder: Path) -> None:
        create = ("micromamba", "create", "--yes", "--prefix", folder / "env")
        run(*create, "--override-channels", "--channel", "conda-forge", f"nodejs={version}")

    return [str(cache.entry(f"nodes/{version}", install) / "env/bin/node")]


def debian_root(arch: Arch = X86_64) -> Path:
    def fill(root: Path) -> None:
        archive = Archive("bookworm", arch)
        archive.unpack(archive.with_dependencies("nodejs"), root)

    return cache.entry(f"nodes/bookworm-{arch.debian}", fill)
