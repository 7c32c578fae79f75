# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs from conda-forge, for versions and peers that Debian lacks."""

import re
from pathlib import Path

from . import cache
from .host import run


def prefix(*packages: str) -> Path:
    """Of an environment that has these packages."""

    def install(folder: Path) -> None:
        create = ("micromamba", "create", "--yes", "--quiet", "--prefix", folder / "env")
        run(*create, "--override-channels", "--channel", "conda-forge", *packages)

    name = re.sub(r"\W+", "-", packages[0])
    return cache.entry(f"runtimes/{name}", install, recipe=" ".join(packages)) / "env"
