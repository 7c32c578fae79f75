# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds beeprof for a guest. Everything lands under build/."""

import shlex
import shutil
from pathlib import Path

from . import cache, sysroot, toolchain
from .arch import Arch
from .host import BUILD, CHECKOUT, JOBS, PATH, run
from .kernel import Kernel

# What a build inside kmod/ itself leaves there.
PRODUCTS = (".*", "*.o", "*.ko", "*.mod", "*.mod.c", "Module.symvers", "modules.order", "found.h")


def module_sources() -> list[Path]:
    """Relative to the checkout."""
    files = filter(Path.is_file, (*CHECKOUT.glob("kmod/**/*"), *CHECKOUT.glob("include/**/*")))
    paths = (file.relative_to(CHECKOUT) for file in files)
    return [
        path
        for path in paths
        if not any(Path(part).match(product) for part in path.parts for product in PRODUCTS)
    ]


def _mirror_sources(folder: Path) -> None:
    """Links the module's sources into a folder, since kbuild writes beside what it reads."""
    for link in folder.rglob("*"):
        if link.is_symlink() and not link.exists():
            link.unlink()
    for source in module_sources():
        link = folder / source
        if link.resolve() != (CHECKOUT / source).resolve():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(CHECKOUT / source)


def kbuild(kernel: Kernel, folder: Path, *variables: str, target: str = "modules") -> None:
    """Builds the modules that a folder's Kbuild file names."""
    path = f"{kernel.compiler_path}:{PATH}" if kernel.compiler_path else PATH
    make = ("make", "-s", JOBS, "-C", str(kernel.kdir), f"M={folder}", *kernel.make_variables)
    run(*make, *variables, target, env={"PATH": path}, show_warnings=True)


def module_folder(kernel: Kernel, variant: str = "") -> Path:
    """A copy of kmod/ to build in. A build with other make variables should name a variant."""
    folder = BUILD / "kmod" / (f"{kernel.name}-{variant}" if variant else kernel.name)
    with cache.locked(folder):
        _mirror_sources(folder)
    return folder / "kmod"


def module(kernel: Kernel, *variables: str, variant: str = "") -> Path:
    """Returns beeprof.ko."""
    folder = module_folder(kernel, variant)
    with cache.locked(folder.parent):
        kbuild(kernel, folder, *variables)
    return folder / "beeprof.ko"


def test_module(kernel: Kernel, name: str) -> Path:
    """Builds a folder of tests/programs, and returns the .ko."""
    folder = BUILD / "programs" / f"{name}-{kernel.name}"
    with cache.locked(folder):
        shutil.copytree(CHECKOUT / "tests/programs" / name, folder, dirs_exist_ok=True)
        kbuild(kernel, folder)
    return folder / f"{name}.ko"


def folder_for(arch: Arch) -> Path:
    return BUILD / arch.name if arch.foreign else BUILD


def _make(arch: Arch, folder: Path, *arguments: str) -> None:
    variables = [f"BUILD={folder.relative_to(CHECKOUT)}"]
    if arch.foreign:
        compiler = shlex.join([toolchain.program(arch, "gcc"), *sysroot.compiler_flags(arch)])
        variables += [f"CC={compiler}", f"AR={toolchain.program(arch, 'ar')}"]
    with cache.locked(BUILD / f"make-{folder.name}"):
        run("make", "-s", JOBS, *variables, *arguments, cwd=CHECKOUT, show_warnings=True)


def make(arch: Arch, *targets: str) -> None:
    flags = ["CFLAGS=-O1"] if arch.minimal_with_gcc else []  # which builds in half the time
    _make(arch, folder_for(arch), *flags, *targets)


def static_reader(arch: Arch) -> Path:
    program = BUILD / f"static-{arch.name}/beeread"
    _make(arch, program.parent, "STATIC=1", str(program.relative_to(CHECKOUT)))
    return program


def reader(arch: Arch) -> Path:
    """Returns beeread. Unless the guest is minimal, applications' libraries are built beside it."""
    program = folder_for(arch) / "beeread"
    make(arch, str(program.relative_to(CHECKOUT)), *(() if arch.minimal_with_gcc else ("scope",)))
    return program


def for_tests(kernel: Kernel) -> tuple[Path, Path]:
    """Returns beeprof.ko and beeread. Unless the guest is minimal, the tools are built too."""
    built = module(kernel), reader(kernel.arch)
    if not kernel.arch.minimal_with_gcc:
        make(kernel.arch, "tools")
    return built
