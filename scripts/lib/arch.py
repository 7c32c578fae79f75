# SPDX-License-Identifier: GPL-2.0-or-later
"""The architectures that a guest can have."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Arch:
    name: str
    debian: str
    triplet: str
    kbuild: str  # the kernel's ARCH=
    config_option: str  # set in this architecture's kernels alone
    boot_image: str  # inside a built tree
    qemu: str
    machine: str
    emulated_cpu: str
    virtio_bus: str  # ends the names of QEMU's virtio devices
    console: str
    suite: str = "bookworm"  # of the guest's programs and libraries
    # A minimal guest has few programs, and shares its kernel's compiler, which is this gcc.
    minimal_with_gcc: int = 0
    max_cpus: int = 255
    kernel_arguments: tuple[str, ...] = ()

    @property
    def foreign(self) -> bool:
        return self is not X86_64

    @property
    def cross_compile(self) -> str:
        return f"{self.triplet}-" if self.foreign else ""


X86_64 = Arch(
    name="x86_64",
    debian="amd64",
    triplet="x86_64-linux-gnu",
    kbuild="x86_64",
    config_option="CONFIG_X86_64",
    boot_image="arch/x86/boot/bzImage",
    qemu="qemu-system-x86_64",
    machine="pc",
    # No AVX, which is slow to emulate. SMAP catches a stray read of user memory.
    emulated_cpu="qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdrand,+rdtscp,+smap,+smep",
    virtio_bus="pci",
    console="ttyS0",
)
ARM64 = Arch(
    name="arm64",
    debian="arm64",
    triplet="aarch64-linux-gnu",
    kbuild="arm64",
    config_option="CONFIG_ARM64",
    boot_image="arch/arm64/boot/Image",
    qemu="qemu-system-aarch64",
    machine="virt",
    # Pointer authentication is on, with a hash that is quick to emulate.
    emulated_cpu="max,pauth-impdef=on,sve=off",
    virtio_bus="device",
    console="ttyAMA0",
)
ARMHF = Arch(
    name="armhf",
    debian="armhf",
    triplet="arm-linux-gnueabihf",
    kbuild="arm",
    config_option="CONFIG_ARM",
    boot_image="arch/arm/boot/zImage",
    qemu="qemu-system-arm",
    machine="virt,highmem=off",
    emulated_cpu="cortex-a15",
    virtio_bus="device",
    console="ttyAMA0",
)
I386 = Arch(
    name="i386",
    debian="i386",
    triplet="i686-linux-gnu",
    kbuild="i386",
    config_option="CONFIG_X86_32",
    boot_image="arch/x86/boot/bzImage",
    qemu="qemu-system-i386",
    machine="pc",
    emulated_cpu="qemu32,+nx,+smap,+smep",
    virtio_bus="pci",
    console="ttyS0",
    minimal_with_gcc=12,
)
RISCV64 = Arch(
    name="riscv64",
    debian="riscv64",
    triplet="riscv64-linux-gnu",
    kbuild="riscv",
    config_option="CONFIG_RISCV",
    boot_image="arch/riscv/boot/Image",
    qemu="qemu-system-riscv64",
    machine="virt",
    emulated_cpu="rv64",
    virtio_bus="device",
    console="ttyS0",
    suite="trixie",
    minimal_with_gcc=14,
)
MIPSEL = Arch(
    name="mipsel",
    debian="mipsel",
    triplet="mipsel-linux-gnu",
    kbuild="mips",
    config_option="CONFIG_MIPS",
    boot_image="vmlinux",
    qemu="qemu-system-mipsel",
    machine="malta",
    emulated_cpu="24Kf",
    virtio_bus="pci",
    console="ttyS0",
    minimal_with_gcc=12,
    max_cpus=1,
    # 9p passes on the host's error numbers. To MIPS, "no attributes" is a reason not to exec.
    kernel_arguments=("no_file_caps",),
)
ARCHES = (X86_64, ARM64, ARMHF, I386, RISCV64, MIPSEL)
