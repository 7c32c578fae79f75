# SPDX-License-Identifier: GPL-2.0-or-later
"""The compiler that Debian built a kernel with, made to run on this machine.

A newer suite's programs need that suite's C library. Pointing each one at it takes neither
root nor a user namespace, as a chroot would.
"""

from pathlib import Path

from . import cache
from .arch import X86_64, Arch
from .archive import Archive
from .host import run

LIBRARY_FOLDERS = ("usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu")


def _is_dynamic_program(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4096)
    return start.startswith(b"\x7fELF") and b"/lib64/ld-linux-x86-64.so.2" in start


def relocate(programs: Path, toolchain: Path) -> None:
    """Makes every program under a folder use the toolchain's loader and libraries."""
    folders = [toolchain / folder for folder in LIBRARY_FOLDERS]
    loader = next(path for folder in folders for path in folder.glob("ld-linux-x86-64.so.2"))
    for path in filter(_is_dynamic_program, programs.rglob("*")):
        if ".so" not in path.name:
            run("patchelf", "--set-interpreter", loader, path)
            # Unlike a run path, an rpath also serves the libraries' own dependencies.
            run("patchelf", "--force-rpath", "--set-rpath", ":".join(map(str, folders)), path)


def fetch(suite: str, arch: Arch, gcc_major: int, kbuild_package: str = "") -> Path:
    """Returns a root with gcc, binutils and the libraries that kbuild's own tools need."""

    def fill(root: Path) -> None:
        archive = Archive(suite, X86_64)
        gcc = f"gcc-{gcc_major}" + (f"-{arch.triplet}" if arch.foreign else "")
        kbuild = kbuild_package or min(archive.names("linux-kbuild-"))
        libraries = [name for name in archive.dependencies(kbuild) if "lib" in name]
        archive.unpack(archive.with_dependencies(gcc, *libraries), root)
        relocate(root / "usr", root)
        (root / "path").mkdir()
        for pattern in (f"{arch.triplet}-*", *(() if arch.foreign else ("gcc-*", "as", "ld"))):
            for program in (root / "usr/bin").glob(pattern):
                (root / "path" / program.name).symlink_to(program)

    return cache.entry(f"toolchains/{suite}-gcc-{gcc_major}-{arch.name}", fill)


def program(arch: Arch, name: str) -> str:
    """The gcc, ar or the like that makes a guest's programs."""
    if not arch.minimal_with_gcc:
        return arch.cross_compile + name
    version = f"-{arch.minimal_with_gcc}" if name == "gcc" else ""
    root = fetch(arch.suite, arch, arch.minimal_with_gcc)
    return f"{root}/path/{arch.cross_compile}{name}{version}"
