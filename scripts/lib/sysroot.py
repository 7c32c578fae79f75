# SPDX-License-Identifier: GPL-2.0-or-later
"""A small Debian for a foreign guest: its /usr and /etc, and what cross builds link against."""

import shutil
from pathlib import Path

from . import cache
from .arch import ARM64, ARMHF, Arch
from .archive import Archive
from .host import SCRIPTS, run

# With these, an arm64 guest runs 32-bit programs too.
COMPAT_LIBRARIES = ("libc6", "libdw1", "libstdc++6")


def _finish_installing(root: Path) -> None:
    """Does the little that matters of what the packages' own scripts would have done."""
    for name in ("passwd", "group"):
        shutil.copy(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    (root / "usr/bin/awk").symlink_to("mawk")
    (root / "usr/bin/which").symlink_to("which.debianutils")
    (root / "etc/hosts").write_text("127.0.0.1 localhost guest\n")
    # Since Debian 13 these are links into /usr, which only an installer makes.
    for name in ("bin", "sbin", "lib"):
        if not (root / name).exists():
            (root / name).symlink_to(f"usr/{name}")
    # Without bytecode, an emulated Python takes many seconds to start.
    for library in root.glob("usr/lib/python3.*"):
        run("/usr/bin/python3", "-m", "compileall", "-q", "-s", root, "-p", "/", library)
    # Only empty folders would hide the host's.
    for name in ("boot", "home", "root", "tmp"):
        shutil.rmtree(root / name, ignore_errors=True)


def fetch(arch: Arch) -> Path:
    listing = "minimal-packages" if arch.minimal_with_gcc else "packages"
    lines = (SCRIPTS / "guest" / listing).read_text().splitlines()
    packages = [word for line in lines for word in line.partition("#")[0].split()]

    def fill(root: Path) -> None:
        if arch is ARM64:
            compat = Archive(arch.suite, ARMHF)
            compat.unpack(compat.with_dependencies(*COMPAT_LIBRARIES), root)
        archive = Archive(arch.suite, arch)
        archive.unpack(archive.with_dependencies(*packages), root)
        _finish_installing(root)

    return cache.entry(f"roots/{arch.name}", fill, recipe=" ".join(packages))


def compiler_flags(arch: Arch) -> list[str]:
    return [f"--sysroot={fetch(arch)}"] if arch.foreign else []
