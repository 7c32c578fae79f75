# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds that others make: without a library, for an unfit kernel, from a tarball."""

import tarfile
from pathlib import Path

import pytest

from lib import build, catalog
from lib.host import CHECKOUT, Failure, run


@pytest.mark.parametrize(
    "variables, message",
    [
        (["VERSION=4", "PATCHLEVEL=3"], "needs Linux 4.4 or later, and this is 4.3"),
        (["VERSION=3", "PATCHLEVEL=18"], "needs Linux 4.4 or later, and this is 3.18"),
        (["CONFIG_PERF_EVENTS="], "needs a kernel built with CONFIG_PERF_EVENTS"),
        (["CONFIG_X86_64="], "needs a kernel for x86-64, arm64 or 32-bit Arm"),
    ],
)
def test_an_unfit_kernel_stops_the_build_with_the_reason(variables, message):
    with pytest.raises(Failure, match=message):
        build.module(catalog.obtain(catalog.DEFAULT), *variables, variant="unfit")


def test_the_tarball_holds_the_tracked_files_under_one_folder(tmp_path):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("make dist needs a git checkout")
    run("make", "dist", f"BUILD={tmp_path}", cwd=CHECKOUT)
    [tarball] = tmp_path.glob("beeprof-*.tar.gz")
    top = tarball.name.removesuffix(".tar.gz")
    with tarfile.open(tarball) as archive:
        names = archive.getnames()
    assert names == [
        f"{top}/{name}" for name in run("git", "ls-files", "-z", cwd=CHECKOUT).split("\0")[:-1]
    ]


def test_the_sources_installed_for_dkms_are_all_of_the_modules(tmp_path):
    run("make", "install-dkms", f"DESTDIR={tmp_path}", cwd=CHECKOUT)
    [top] = tmp_path.glob("usr/src/beeprof-*")
    installed = {path.relative_to(top) for path in top.rglob("*") if path.is_file()}
    sources = {path for path in build.module_sources() if path.parts[0] == "kmod"}
    assert installed == sources | {Path("dkms.conf"), Path("include/beeprof/abi.h")}
