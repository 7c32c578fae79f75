# SPDX-License-Identifier: GPL-2.0-or-later
"""Each way to install, with the real tools, followed by a recording."""

import re

import pytest

from harness.recordings import Stacks
from lib import catalog
from lib.host import CHECKOUT, JOBS, run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.only_on(catalog.DEFAULT),
    pytest.mark.vm(writable_root=True, memory_mb=2048),
]

VERSION = re.search(r'PACKAGE_VERSION="(.*)"', (CHECKOUT / "dkms.conf").read_text())[1]
LONG = 1800


def pretend_installed(guest, *kernels):
    """Leaves a machine that has these kernels' headers, no other kernel and no beeprof."""
    guest.run("rmmod beeprof; mkdir -p /lib/modules; mount -t tmpfs tmpfs /lib/modules")
    for kernel in kernels:
        folder = f"/lib/modules/{kernel.release}"
        guest.run(
            f"""
            mkdir -p {folder}/kernel
            touch {folder}/modules.{{order,builtin,builtin.modinfo}}
            ln -s {kernel.kdir} {folder}/build
            """
        )


def build_with_dkms_on_the_host(guest, sources, workdir, *kernels):
    """An emulated compiler takes ten minutes a kernel. So the guest's DKMS copies these builds."""
    trees = ("--dkmstree", workdir / "dkms", "--sourcetree", sources)
    (workdir / "dkms").mkdir()
    for kernel in kernels:
        for_kernel = ("-k", kernel.release, "--kernelsourcedir", kernel.kdir)
        run("dkms", "build", f"beeprof/{VERSION}", *trees, *for_kernel)
    built = f"{workdir}/dkms/beeprof/{VERSION}/$kernelver/x86_64/module/beeprof.ko"
    (workdir / "beeprof.conf").write_text(f'MAKE[0]="cp {built} kmod/"\nCLEAN=true\n')
    guest.run("cp beeprof.conf /etc/dkms/")


def assert_it_records(guest, workdir, beeread):
    guest.run(
        f"""
        env -u MODPROBE_OPTIONS modprobe beeprof
        {beeread} -o out.folded -- {guest.compile("three_to_one")} 1
        rmmod beeprof
        """
    )
    assert Stacks.read(workdir / "out.folded").through("main", "first", "heavy")


def leftovers(guest):
    return guest.run("find /lib/modules /var/lib/dkms -name '*beeprof*'").stdout.split()


def test_dkms_from_the_tarball_for_two_kernels(guest, workdir):
    run("make", "dist", f"BUILD={workdir}", cwd=CHECKOUT)
    run("tar", "xf", f"beeprof-{VERSION}.tar.gz", cwd=workdir)
    kernels = (guest.kernel, catalog.obtain("6.1-rt"))
    pretend_installed(guest, *kernels)
    build_with_dkms_on_the_host(guest, workdir, workdir, *kernels)
    each = " ".join(f"-k {kernel.release}" for kernel in kernels)
    guest.run(f"dkms add ./beeprof-{VERSION}; dkms install beeprof/{VERSION} {each}", timeout=LONG)
    for kernel in kernels:
        vermagic = guest.run(f"modinfo -k {kernel.release} -F vermagic beeprof").stdout
        assert vermagic.split()[0] == kernel.release
    assert_it_records(guest, workdir, "beeread")
    guest.run(f"dkms remove beeprof/{VERSION} --all", timeout=LONG)
    assert leftovers(guest) == []


def test_debian_packages(guest, workdir):
    run("make", "deb", f"BUILD={workdir}", cwd=CHECKOUT)
    pretend_installed(guest, guest.kernel)
    run("dpkg-deb", "--extract", *workdir.glob("deb/beeprof-dkms_*.deb"), workdir / "unpacked")
    build_with_dkms_on_the_host(guest, workdir / "unpacked/usr/src", workdir, guest.kernel)
    guest.run("dpkg --no-triggers -i deb/beeread_*.deb deb/beeprof-dkms_*.deb", timeout=LONG)
    assert_it_records(guest, workdir, "/usr/bin/beeread")
    guest.run("dpkg --no-triggers --purge beeread beeprof-dkms", timeout=LONG)
    assert leftovers(guest) == []
    guest.run(f"test ! -e /usr/bin/beeread; test ! -e /usr/src/beeprof-{VERSION}")


def test_make_install_from_a_clone(guest, workdir):
    run("git", "clone", CHECKOUT.as_uri(), workdir / "clone")
    # Built on the host, to spare the guest, as a user's `make` comes before `sudo make install`.
    kdir = f"KDIR={guest.kernel.kdir}"
    run("make", JOBS, kdir, cwd=workdir / "clone", env={"PATH": "/usr/bin:/bin"})
    pretend_installed(guest, guest.kernel)
    guest.run(f"make -C clone {kdir} install", timeout=LONG)
    assert_it_records(guest, workdir, "/usr/local/bin/beeread")
    guest.run("test -s /usr/local/share/man/man1/beeread.1")
