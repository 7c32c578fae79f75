# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds that others make: without a library, for an unfit kernel, from a tarball."""

import tarfile
from pathlib import Path

import pytest

from lib import build, catalog
from lib.host import CHECKOUT, JOBS, Failure, run


@pytest.mark.parametrize(
    "variables, message",
    [
        (["CONFIG_TRIM_UNUSED_KSYMS=y"], "Build it without CONFIG_TRIM_UNUSED_KSYMS"),
        (["CONFIG_PERF_EVENTS="], "needs a kernel built with CONFIG_PERF_EVENTS"),
        (["CONFIG_X86="], "needs a kernel for x86"),
    ],
)
def test_an_unfit_kernel_stops_the_build_with_the_reason(variables, message):
    with pytest.raises(Failure, match=message):
        build.module(catalog.obtain(catalog.DEFAULT), *variables, variant="unfit")


@pytest.mark.parametrize(
    "found, message",
    [
        ("BASELINE", "needs Linux 4.4 or later, or an older kernel with as much backported"),
        ("WORK_END_FUNCTION", r"BEE_PROBE\(workqueue_execute_end"),
    ],
)
def test_a_missing_api_or_another_prototype_stops_the_build_with_warnings_off(found, message):
    kernel = catalog.obtain(catalog.DEFAULT)
    folder = build.module_folder(kernel, "unfit")
    build.kbuild(kernel, folder, "KCFLAGS=-w", target="budget.o")
    header = folder / "compat/found.h"
    features = header.read_text()
    assert "BEE_HAVE_SWITCH_PREV_STATE" in features and "BEE_HAVE_EXIT_GROUP_DEAD" not in features
    header.write_text(features.replace(f"#define BEE_HAVE_{found} 1\n", ""))
    try:
        with pytest.raises(Failure, match=message):
            build.kbuild(kernel, folder, "KCFLAGS=-w", target="probe_details.o")
    finally:
        header.write_text(features)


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


@pytest.mark.parametrize(
    "header, package",
    [
        ("zlib.h", "zlib1g-dev"),
        ("lzma.h", "xz-devel"),
        ("elfutils/libdw.h", "elfutils-dev (apk)"),
        ("libiberty/demangle.h", "binutils-devel"),
    ],
)
def test_make_names_the_missing_package_before_it_compiles(tmp_path, header, package):
    (tmp_path / header).parent.mkdir(exist_ok=True)
    (tmp_path / header).write_text("#error absent\n")
    variables = (f"BUILD={tmp_path}", f"CPPFLAGS=-I{tmp_path}")
    with pytest.raises(Failure) as failure:
        run("make", JOBS, *variables, tmp_path / "beeread", cwd=CHECKOUT)
    [advice] = [line for line in failure.value.output.splitlines() if ": install " in line]
    assert package in advice
    assert list(tmp_path.rglob("*.o")) == []


@pytest.mark.long
def test_the_rpms_are_clean_under_rpmlint(tmp_path):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("make rpm needs a git checkout")
    run("make", "rpm", f"BUILD={tmp_path}", "RPMFLAGS=--define 'optflags -O0'", cwd=CHECKOUT)
    packages = {path.name.rsplit("-", 2)[0]: path for path in tmp_path.glob("rpm/*.rpm")}
    assert set(packages) == {"beeread", "beeprof-dkms", "libbeescope1", "libbeescope-devel"}
    files = run("rpm", "-qpl", packages["beeread"]).split()
    assert {"/usr/bin/beeread", "/usr/share/man/man1/beeread.1.gz"} < set(files)
    assert "libbeescope" not in run("rpm", "-qp", "--provides", packages["beeread"])
    assert "/dkms.conf\n" in run("rpm", "-qpl", packages["beeprof-dkms"])
    rpmlint = ("rpmlint", "--strict", "--config", CHECKOUT / "mk/rpmlint.toml")
    run(*rpmlint, tmp_path / "rpm/beeprof.spec", *packages.values())


def test_the_sources_installed_for_dkms_are_all_of_the_modules(tmp_path):
    run("make", "install-dkms", f"DESTDIR={tmp_path}", cwd=CHECKOUT)
    [top] = tmp_path.glob("usr/src/beeprof-*")
    installed = {path.relative_to(top) for path in top.rglob("*") if path.is_file()}
    sources = {path for path in build.module_sources() if path.parts[0] == "kmod"}
    shared = {Path(f"include/beeprof/{name}.h") for name in ("abi", "walk")}
    assert installed == sources | shared | {Path("dkms.conf")}
