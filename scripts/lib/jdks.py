# SPDX-License-Identifier: GPL-2.0-or-later
"""Java runtimes for tests and benchmarks: Debian's, and the others from conda-forge."""

from pathlib import Path

from . import cache
from .arch import Arch
from .archive import Archive
from .host import run

DEBIAN = 17
# For a short run, in which the optimising compiler would cost more than it gains.
QUICK = "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"


def home(version: int = DEBIAN) -> Path:
    if version == DEBIAN:
        return Path(f"/usr/lib/jvm/java-{DEBIAN}-openjdk-amd64")

    def install(folder: Path) -> None:
        # Its dependencies are for drawing, apart from zlib, which any machine has.
        create = ("micromamba", "create", "--yes", "--no-deps", "--prefix", folder / "env")
        run(*create, "--override-channels", "--channel", "conda-forge", f"openjdk={version}")

    return cache.entry(f"jdks/{version}", install) / "env"


def from_debian(arch: Arch) -> list[str]:
    """The command that runs Debian 12's JVM for that CPU."""

    def fill(root: Path) -> None:
        packages = [f"openjdk-{DEBIAN}-jre-headless", "libstdc++6", "libgcc-s1", "zlib1g"]
        Archive("bookworm", arch).unpack(packages, root)

    root = cache.entry(f"jdks/bookworm-{arch.debian}", fill)
    libraries = f"{root}/usr/lib/{arch.triplet}:{root}/lib/{arch.triplet}"
    java = root / f"usr/lib/jvm/java-{DEBIAN}-openjdk-{arch.debian}/bin/java"
    return ["env", f"LD_LIBRARY_PATH={libraries}", str(java)]


def compile_classes(source: Path, release: int = 8) -> Path:
    """Returns a folder of classes that every version from that release on can run."""

    def fill(folder: Path) -> None:
        quick = (f"-J{flag}" for flag in QUICK)
        run(home() / "bin/javac", *quick, "--release", str(release), "-d", folder, source)

    return cache.entry(f"classes/{source.stem}", fill, recipe=source.read_text())
