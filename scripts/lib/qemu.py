# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU's command line."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import cache, emulator
from .kernel import Kernel, read_config

KVM_PROBE_SECONDS = 10

KERNEL_ARGUMENTS = (
    "panic=-1",  # with -no-reboot, QEMU ends
    "loglevel=5",  # warnings and worse
    "printk.devkmsg=on",
    "mitigations=off",
    "cryptomgr.notests",
    # On a busy host these checks fail, and the guest falls back to a slow clock or panics.
    "tsc=reliable",
    "no_timer_check",
    # So that an NMI makes a hung x86 guest show every task and every CPU.
    "unknown_nmi_panic",
    "panic_print=0x41",
    "hung_task_panic=1",  # short of a panic, its backtrace is below the log level
)


@dataclass(frozen=True)
class Options:
    cpus: int = 2
    memory_mb: int = 1024
    icount: bool = False
    append: str = ""
    writable_root: bool = False


def _base(kernel: Kernel) -> list[str]:
    arch = kernel.arch
    devices = ["-nodefaults", "-no-user-config", "-nic", "none", "-display", "none"]
    board = arch.machine + (",gic-version=3" if kernel.has_pseudo_nmi else "")
    machine = ["-no-reboot", "-M", board, "-kernel", str(kernel.image)]
    return [*emulator.command(arch), *devices, *machine]


def _kvm_works(kernel: Kernel) -> bool:
    """Inside another virtual machine, /dev/kvm may open and yet run nothing. So boot a kernel."""
    if kernel.arch.foreign or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False
    if not {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split()):
        return False

    def probe(folder: Path) -> None:
        trial = ["-accel", "kvm", "-cpu", "host", "-m", "256", "-serial", "stdio"]
        command = [*_base(kernel), *trial, "-append", "console=ttyS0 quiet panic=-1"]
        done = subprocess.run(
            ["timeout", "--signal=KILL", str(KVM_PROBE_SECONDS), *command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode == 0 and b"Unable to mount root" in done.stdout:
            (folder / "works").touch()

    host_boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    return (cache.entry("boot/kvm-probe", probe, recipe=host_boot) / "works").exists()


def _processor(kernel: Kernel, options: Options) -> list[str]:
    emulated = ["-cpu", kernel.arch.emulated_cpu]
    if options.icount:
        return [*emulated, "-accel", "tcg", "-icount", "shift=0"]
    if not os.environ.get("BEEPROF_NO_KVM") and _kvm_works(kernel):
        return ["-cpu", "host", "-accel", "kvm"]
    return [*emulated, "-accel", "tcg,thread=multi"]


def _export(kernel: Kernel, tag: str, path: Path, readonly: bool) -> list[str]:
    settings = f"security_model=none,multidevs=remap,readonly={'on' if readonly else 'off'}"
    return [
        *("-fsdev", f"local,id={tag},path={str(path).replace(',', ',,')},{settings}"),
        *("-device", f"virtio-9p-{kernel.arch.virtio_bus},fsdev={tag},mount_tag={tag}"),
    ]


def command(
    kernel: Kernel,
    options: Options,
    initramfs: Path,
    shares: list[Path],
    scratch: Path,
    port_fd: int,
) -> list[str]:
    own = (f"console={kernel.arch.console}", *kernel.arch.kernel_arguments)
    arguments = " ".join((*own, *KERNEL_ARGUMENTS, options.append))
    if kernel.has_pseudo_nmi:
        arguments += " irqchip.gicv3_pseudo_nmi=1"
    if "CONFIG_DEBUG_KMEMLEAK" in read_config(kernel.kdir):
        # Each free queues an RCU callback. In a storm, CPU hotplug would wait minutes behind them.
        arguments += " rcupdate.rcu_expedited=1"
    words = [
        *_base(kernel),
        *_processor(kernel, options),
        *("-smp", str(min(options.cpus, kernel.arch.max_cpus)), "-m", str(options.memory_mb)),
        *("-initrd", str(initramfs), "-append", arguments, "-serial", f"file:{scratch}/console"),
        *("-monitor", f"unix:{scratch}/monitor,server=on,wait=off"),
        *("-device", f"virtio-serial-{kernel.arch.virtio_bus},max_ports=2"),
        *("-chardev", f"socket,id=agent,fd={port_fd}", "-device", "virtserialport,chardev=agent"),
        *_export(kernel, "host", Path("/"), readonly=True),
    ]
    for index, share in enumerate(shares):
        words += _export(kernel, f"share{index}", share, readonly=False)
    return words
