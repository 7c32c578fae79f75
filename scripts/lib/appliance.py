# SPDX-License-Identifier: GPL-2.0-or-later
"""Small kernels, built from Debian's source with the fragments in scripts/configs."""

import re
from dataclasses import dataclass
from pathlib import Path

from . import cache
from .arch import X86_64
from .archive import Archive
from .host import JOBS, SCRIPTS, Failure, run
from .kernel import Kernel, from_tree, read_config

SUITE = "bookworm"
SOURCE = "linux-source-6.1"


def _unpack_source(root: Path) -> None:
    Archive(SUITE, X86_64).unpack([SOURCE], root)
    tarball = root / f"usr/src/{SOURCE}.tar.xz"
    run("tar", "--extract", "--no-same-owner", "--file", tarball, cwd=root)
    tarball.unlink()


def _check_config(tree: Path, wanted: str) -> None:
    """Kconfig drops an option whose dependencies are missing, and says nothing."""
    config = read_config(tree)
    wrong = [name for name in re.findall(r"^(\w+)=y", wanted, re.M) if name not in config]
    wrong += [name for name in re.findall(r"^# (\w+) is not set", wanted, re.M) if name in config]
    if wrong:
        raise Failure(f"the kernel's configuration did not take {', '.join(wrong)}")


@dataclass(frozen=True)
class Appliance:
    summary: str
    fragments: tuple[str, ...]

    def describe(self) -> str:
        return f"built from {SOURCE}: {self.summary}"

    def obtain(self, name: str) -> Kernel:
        wanted = "".join((SCRIPTS / f"configs/{f}.config").read_text() for f in self.fragments)

        def build(tree: Path) -> None:
            source = cache.entry(f"sources/{SOURCE}", _unpack_source) / SOURCE
            make = ("make", "-s", "-C", str(source), f"O={tree}", "ARCH=x86_64")
            (tree / "wanted.config").write_text(wanted)
            run(*make, f"KCONFIG_ALLCONFIG={tree}/wanted.config", "allnoconfig")
            _check_config(tree, wanted)
            run(*make, JOBS, "bzImage", "modules")

        options = "\n".join(re.findall(r"^(?:# )?CONFIG_.*", wanted, re.M))
        return from_tree(cache.entry(f"kernels/{name}", build, recipe=options), name)
