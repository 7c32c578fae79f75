# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's packages, of any suite and architecture, unpacked without installing them."""

import os
import re
import tempfile
import time
from pathlib import Path

from . import cache
from .arch import Arch
from .host import Failure, run

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
DEBOOTSTRAP = Path("/usr/sbin/debootstrap")
INDEX_LIFE_SECONDS = 6 * 3600


def _configured_mirror(label: str) -> str | None:
    found = run("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}").split()
    return found[0] if found else None


def _default_mirror() -> str:
    """Ubuntu's apt does not know where Debian is, but its debootstrap does."""
    script = DEBOOTSTRAP.read_text() if DEBOOTSTRAP.exists() else ""
    found = re.search(r'^DEF_MIRROR="(.+)"', script, re.MULTILINE)
    if not found:
        raise Failure("no Debian mirror is known; set BEEPROF_MIRROR or install debootstrap")
    return found[1]


def _sources(suite: str) -> str:
    chosen = os.environ.get("BEEPROF_MIRROR")
    mirror = chosen or _configured_mirror("Debian") or _default_mirror()
    lines = [f"{mirror} {suite}"]
    if suite != "sid":
        security = None if chosen else _configured_mirror("Debian-Security")
        lines.append(f"{security or mirror.rstrip('/') + '-security'} {suite}-security")
    return "".join(f"deb [signed-by={KEYRING}] {line} main\n" for line in lines)


class Archive:
    """A private apt that believes nothing is installed, and needs no privilege."""

    def __init__(self, suite: str, arch: Arch) -> None:
        self.suite = suite
        self._arch = arch
        self._state = cache.ROOT / "apt" / f"{suite}-{arch.debian}"
        stamp = self._state / "updated"
        with cache.locked(self._state):
            if not stamp.exists() or time.time() - stamp.stat().st_mtime > INDEX_LIFE_SECONDS:
                self._configure()
                self._apt("apt-get", "update", "--error-on=any")
                stamp.touch()

    def _configure(self) -> None:
        state = self._state
        for folder in ("lists/partial", "parts", "none"):
            (state / folder).mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        (state / "sources.list").write_text(_sources(self.suite))
        # The machine's own settings still apply, for its proxy; its hooks and pins must not.
        (state / "apt.conf").write_text(
            f"""
            Dir::State "{state}";
            Dir::State::status "{state}/status";
            Dir::Cache "{state}";
            Dir::Cache::pkgcache "pkgcache.bin";
            Dir::Etc::sourcelist "{state}/sources.list";
            Dir::Etc::sourceparts "{state}/none";
            Dir::Etc::preferences "{state}/status";
            Dir::Etc::preferencesparts "{state}/none";
            #clear APT::Update;
            #clear APT::Architectures;
            #clear APT::Default-Release;
            APT::Architecture "{self._arch.debian}";
            APT::Architectures {{ "{self._arch.debian}"; }};
            APT::Install-Recommends "false";
            Acquire::Languages "none";
            Acquire::Retries "3";
            Debug::NoLocking "true";
            """
        )

    def _apt(self, tool: str, *arguments: str, cwd: Path | None = None) -> str:
        return run(tool, "-c", self._state / "apt.conf", *arguments, cwd=cwd)

    def names(self, prefix: str) -> list[str]:
        return self._apt("apt-cache", "pkgnames", prefix).split()

    def dependencies(self, package: str) -> list[str]:
        listing = self._apt("apt-cache", "depends", "--important", package)
        return re.findall(r"Depends: ([^<\s]+)", listing)

    def with_dependencies(self, *packages: str) -> list[str]:
        plan = self._apt("apt-get", "install", "--simulate", *packages)
        return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)

    def unpack(self, packages: list[str], root: Path) -> None:
        with tempfile.TemporaryDirectory(dir=self._state) as downloads:
            self._apt("apt-get", "download", *packages, cwd=Path(downloads))
            for package in Path(downloads).iterdir():
                run("dpkg-deb", "--extract", package, root)
        _confine_links(root)


def _confine_links(root: Path) -> None:
    """Makes absolute links relative, so that they work from outside the root too."""
    for link in root.rglob("*"):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))
