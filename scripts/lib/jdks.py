# SPDX-License-Identifier: GPL-2.0-or-later
"""Java runtimes for tests and benchmarks: Debian's, and the others from conda-forge."""

from pathlib import Path

from . import cache
from .host import run

DEBIAN = 17


def home(version: int = DEBIAN) -> Path:
    if version == DEBIAN:
        return Path(f"/usr/lib/jvm/java-{DEBIAN}-openjdk-amd64")

    def install(folder: Path) -> None:
        # Its dependencies are for drawing, apart from zlib, which any machine has.
        create = ("micromamba", "create", "--yes", "--no-deps", "--prefix", folder / "env")
        run(*create, "--override-channels", "--channel", "conda-forge", f"openjdk={version}")

    return cache.entry(f"jdks/{version}", install) / "env"


def compile_classes(source: Path) -> Path:
    """Returns a folder of classes that every version can run."""

    def fill(folder: Path) -> None:
        quick = ("-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC")
        run(home() / "bin/javac", *quick, "--release", "8", "-d", folder, source)

    return cache.entry(f"classes/{source.stem}", fill, recipe=source.read_text())
