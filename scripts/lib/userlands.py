# SPDX-License-Identifier: GPL-2.0-or-later
"""Compilers and libraries of other systems, to build the reader with."""

import dataclasses
import shlex
from pathlib import Path

from . import cache, toolchain
from .arch import ARMHF, Arch
from .archive import Archive
from .host import run

# Debian builds armhf's libraries for ARMv7, and armel's for ARMv5, which every later CPU runs too.
ARMEL = dataclasses.replace(ARMHF, name="armel", debian="armel", triplet="arm-linux-gnueabi")
# The oldest that conda-forge has for glibc 2.17.
OLD_PACKAGES = (
    *("gcc_impl_linux-64=7.5", "sysroot_linux-64=2.17", "kernel-headers_linux-64=3.10"),
    *("elfutils=0.173", "zlib", "xz=5.2"),
)
LIBRARIES = (
    *("libc6-dev", "libdw-dev", "libelf-dev", "libiberty-dev", "libbz2-dev", "libzstd-dev"),
    "libncurses-dev",
)


def old_prefix() -> Path:
    """Returns the prefix of an old gcc and elfutils, with the C library and headers of EL 7."""

    def install(folder: Path) -> None:
        create = ("micromamba", "create", "--yes", "--prefix", folder / "env")
        run(*create, "--override-channels", "--channel", "conda-forge", *OLD_PACKAGES)

    return cache.entry("userlands/old", install, recipe=" ".join(OLD_PACKAGES)) / "env"


def debian_compiler(suite: str, arch: Arch) -> str:
    """Returns a CC that builds with a suite's headers and libraries, static or shared."""

    def fill(root: Path) -> None:
        archive = Archive(suite, arch)
        archive.unpack(archive.with_dependencies(*LIBRARIES), root)

    root = cache.entry(f"userlands/{suite}-{arch.debian}", fill, recipe=" ".join(LIBRARIES))
    # Without -B, gcc prefers the libraries that are installed beside it.
    flags = (f"--sysroot={root}", f"-B{root}/usr/lib/{arch.triplet}")
    return shlex.join((toolchain.program(arch, "gcc"), *flags))
