# SPDX-License-Identifier: GPL-2.0-or-later
"""A small Debian for a foreign guest: its /usr and /etc, and what cross builds link against."""

import shutil
from pathlib import Path

from . import cache
from .arch import ARM64, ARMHF, Arch
from .archive import Archive
from .host import SCRIPTS, run

SUITE = "bookworm"
PACKAGE_LIST = SCRIPTS / "guest/packages"
# With these, an arm64 guest runs 32-bit programs too.
COMPAT_LIBRARIES = ("libc6", "libdw1", "libstdc++6")


def _finish_installing(root: Path) -> None:
    """Does the little that matters of what the packages' own scripts would have done."""
    for name in ("passwd", "group"):
        shutil.copy(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    (root / "usr/bin/awk").symlink_to("mawk")
    (root / "usr/bin/which").symlink_to("which.debianutils")
    (root / "etc/hosts").write_text("127.0.0.1 localhost guest\n")
    # Without bytecode, an emulated Python takes many seconds to start.
    for library in root.glob("usr/lib/python3.*"):
        run("/usr/bin/python3", "-m", "compileall", "-q", "-s", root, "-p", "/", library)
    # Only empty folders would hide the host's.
    for name in ("boot", "home", "root", "tmp"):
        shutil.rmtree(root / name, ignore_errors=True)


def fetch(arch: Arch) -> Path:
    lines = PACKAGE_LIST.read_text().splitlines()
    packages = [word for line in lines for word in line.partition("#")[0].split()]

    def fill(root: Path) -> None:
        if arch is ARM64:
            compat = Archive(SUITE, ARMHF)
            compat.unpack(compat.with_dependencies(*COMPAT_LIBRARIES), root)
        archive = Archive(SUITE, arch)
        archive.unpack(archive.with_dependencies(*packages), root)
        _finish_installing(root)

    return cache.entry(f"roots/{arch.name}", fill, recipe=" ".join(packages))


def compiler_flags(arch: Arch) -> list[str]:
    return [f"--sysroot={fetch(arch)}"] if arch.foreign else []
