# SPDX-License-Identifier: GPL-2.0-or-later
"""Small kernels, built from Debian's source with the fragments in scripts/configs."""

import re
from dataclasses import dataclass
from pathlib import Path

from . import cache
from .arch import X86_64, Arch
from .archive import Archive
from .host import JOBS, SCRIPTS, Failure, run
from .kernel import Kernel, from_tree, read_config

SUITE = "bookworm"


def _source(package: str) -> Path:
    def unpack(root: Path) -> None:
        Archive(SUITE, X86_64).unpack([package], root)
        tarball = root / f"usr/src/{package}.tar.xz"
        run("tar", "--extract", "--no-same-owner", "--file", tarball, cwd=root)
        tarball.unlink()

    return cache.entry(f"sources/{package}", unpack) / package


def _check_config(tree: Path, wanted: str) -> None:
    """Kconfig drops an option whose dependencies are missing, and says nothing."""
    config = read_config(tree)
    wrong = [name for name in re.findall(r"^(\w+)=y", wanted, re.M) if name not in config]
    wrong += [name for name in re.findall(r"^# (\w+) is not set", wanted, re.M) if name in config]
    if wrong:
        raise Failure(f"the kernel's configuration did not take {', '.join(wrong)}")


@dataclass(frozen=True)
class FromSource:
    series: str
    arch: Arch
    summary: str
    fragments: tuple[str, ...]

    def describe(self) -> str:
        return f"built from linux-source-{self.series}: {self.summary}"

    def obtain(self, name: str) -> Kernel:
        fragments = ("guest", self.arch.name, *self.fragments)
        wanted = "".join((SCRIPTS / f"configs/{f}.config").read_text() for f in fragments)

        def build(tree: Path) -> None:
            source = _source(f"linux-source-{self.series}")
            target = (f"ARCH={self.arch.kbuild}", f"CROSS_COMPILE={self.arch.cross_compile}")
            make = ("make", "-s", "-C", str(source), f"O={tree}", *target)
            (tree / "wanted.config").write_text(wanted)
            run(*make, f"KCONFIG_ALLCONFIG={tree}/wanted.config", "allnoconfig")
            _check_config(tree, wanted)
            run(*make, JOBS, Path(self.arch.boot_image).name, "modules")

        options = "\n".join(re.findall(r"^(?:# )?CONFIG_.*", wanted, re.M))
        return from_tree(cache.entry(f"kernels/{name}", build, recipe=options), name)
