# SPDX-License-Identifier: GPL-2.0-or-later
"""What a guest needs before it can see the host's files."""

import lzma
import shlex
import shutil
import subprocess
import time
from pathlib import Path

from . import cache, sysroot, toolchain
from .arch import Arch
from .archive import Archive
from .host import CHECKOUT, SCRIPTS, run
from .kernel import Kernel

AGENT_SOURCE = SCRIPTS / "guest/agent.c"


def _busybox(arch: Arch) -> Path:
    def fill(root: Path) -> None:
        Archive(arch.suite, arch).unpack(["busybox-static"], root)

    return next(cache.entry(f"boot/busybox-{arch.name}", fill).glob("**/bin/busybox"))


def _agent(arch: Arch) -> Path:
    def fill(folder: Path) -> None:
        flags = ("-O2", "-D_GNU_SOURCE", "-static", *sysroot.compiler_flags(arch))
        run(toolchain.program(arch, "gcc"), *flags, "-o", folder / "agent", AGENT_SOURCE)

    return cache.entry(f"boot/agent-{arch.name}", fill, recipe=AGENT_SOURCE.read_text()) / "agent"


def _drivers(kernel: Kernel) -> list[Path]:
    """The modules to load, in order. A tree of the user's has them built in."""
    if not kernel.modules_root:
        return []
    bus = "virtio_pci" if kernel.arch.virtio_bus == "pci" else "virtio_mmio"
    wanted = (bus, "virtio_console", "9pnet_virtio", "9p", "overlay")
    where = ("--dirname", str(kernel.modules_root), "--set-version", kernel.release)
    plan = run("modprobe", "--config=/dev/null", *where, "--show-depends", "--all", *wanted)
    steps = (line.strip().partition(" ") for line in plan.splitlines())
    return list(dict.fromkeys(Path(path) for verb, _, path in steps if verb == "insmod"))


def write(scratch: Path, kernel: Kernel, shares: list[Path], writable_root: bool) -> Path:
    root = scratch / "initramfs"
    (root / "modules").mkdir(parents=True)
    shutil.copy(SCRIPTS / "guest/init", root)
    shutil.copy(_busybox(kernel.arch), root)
    shutil.copy(_agent(kernel.arch), root)
    for index, driver in enumerate(_drivers(kernel)):
        data = driver.read_bytes()
        (root / f"modules/{index:02}.ko").write_bytes(
            lzma.decompress(data) if driver.suffix == ".xz" else data
        )
    system = sysroot.fetch(kernel.arch) if kernel.arch.foreign else ""
    (root / "settings").write_text(
        f"now={time.time():.0f}\n"
        f"checkout={shlex.quote(str(CHECKOUT))}\n"
        f"system={shlex.quote(str(system))}\n"
        f"writable_root={'yes' if writable_root else ''}\n"
        f"set -- {shlex.join(map(str, shares))}\n"
    )
    archive = scratch / "initramfs.cpio"
    subprocess.run(
        ["cpio", "--create", "--quiet", "--format=newc", "--owner=0:0", "-O", archive],
        input=b"".join(bytes(path.relative_to(root)) + b"\n" for path in sorted(root.rglob("*"))),
        cwd=root,
        check=True,
    )
    return archive
