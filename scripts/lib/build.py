# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds beeprof for a guest. Everything lands under build/."""

import shlex
from pathlib import Path

from . import cache, sysroot
from .arch import Arch
from .host import BUILD, CHECKOUT, JOBS, PATH, run
from .kernel import Kernel

# What a build inside kmod/ itself leaves there.
PRODUCTS = (".*", "*.o", "*.ko", "*.mod", "*.mod.c", "Module.symvers", "modules.order", "found.h")


def _mirror_sources(folder: Path) -> None:
    """Links the module's sources into a folder, since kbuild writes beside what it reads."""
    for link in folder.rglob("*"):
        if link.is_symlink() and not link.exists():
            link.unlink()
    for source in (*CHECKOUT.glob("kmod/**/*"), *CHECKOUT.glob("include/**/*")):
        relative = source.relative_to(CHECKOUT)
        link = folder / relative
        is_product = any(Path(part).match(p) for part in relative.parts for p in PRODUCTS)
        if source.is_file() and not is_product and link.resolve() != source.resolve():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(source)


def kbuild(kernel: Kernel, folder: Path, *variables: str) -> None:
    """Builds the modules that a folder's Kbuild file names."""
    path = f"{kernel.compiler_path}:{PATH}" if kernel.compiler_path else PATH
    make = ("make", "-s", JOBS, "-C", str(kernel.kdir), f"M={folder}", *kernel.make_variables)
    run(*make, *variables, "modules", env={"PATH": path}, show_warnings=True)


def module(kernel: Kernel, *variables: str, variant: str = "") -> Path:
    """Returns beeprof.ko. A build with other make variables should name a variant."""
    folder = BUILD / "kmod" / (f"{kernel.name}-{variant}" if variant else kernel.name)
    with cache.locked(folder):
        _mirror_sources(folder)
        kbuild(kernel, folder / "kmod", *variables)
    return folder / "kmod/beeprof.ko"


def folder_for(arch: Arch) -> Path:
    return BUILD / arch.name if arch.foreign else BUILD


def make(arch: Arch, *targets: str) -> None:
    variables = []
    if arch.foreign:
        compiler = shlex.join([f"{arch.cross_compile}gcc", *sysroot.compiler_flags(arch)])
        variables = [f"BUILD=build/{arch.name}", f"CROSS_COMPILE={arch.cross_compile}"]
        variables.append(f"CC={compiler}")
    with cache.locked(BUILD / f"make-{arch.name}"):
        run("make", "-s", JOBS, *variables, *targets, cwd=CHECKOUT, show_warnings=True)


def reader(arch: Arch) -> Path:
    program = folder_for(arch) / "beeread"
    make(arch, str(program.relative_to(CHECKOUT)))
    return program
