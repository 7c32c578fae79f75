# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds of Node for tests and benchmarks: Debian 12's libnode, and others from conda-forge."""

from pathlib import Path

from . import cache
from .arch import X86_64, Arch
from .archive import Archive
from .host import run

ESLINT_PACKAGES = ("eslint@9.39.1", "@eslint/js@9.39.1", "globals@16.5.0")


def from_conda(version: int) -> list[str]:
    """The command that runs it."""

    def install(folder: Path) -> None:
        create = ("micromamba", "create", "--yes", "--prefix", folder / "env")
        run(*create, "--override-channels", "--channel", "conda-forge", f"nodejs={version}")

    return [str(cache.entry(f"nodes/{version}", install) / "env/bin/node")]


def from_debian(arch: Arch = X86_64) -> list[str]:
    """The command that runs it, in a mount namespace, since it reads files from /usr/share."""

    def fill(root: Path) -> None:
        archive = Archive("bookworm", arch)
        archive.unpack(archive.with_dependencies("nodejs"), root)

    root = cache.entry(f"nodes/bookworm-{arch.debian}", fill)
    libraries = f"{root}/usr/lib/{arch.triplet}:{root}/lib/{arch.triplet}"
    script = 'mount --bind "$0/usr/share" /usr/share && exec env "$@"'
    node = (f"LD_LIBRARY_PATH={libraries}", f"{root}/usr/bin/node")
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(root), *node]


def eslint_modules() -> Path:
    """A node_modules folder that has ESLint."""

    def install(folder: Path) -> None:
        npm = ("npm", "install", "--ignore-scripts", "--no-audit")
        run(*npm, "--prefix", folder, *ESLINT_PACKAGES)

    return cache.entry("eslint", install, " ".join(ESLINT_PACKAGES)) / "node_modules"
