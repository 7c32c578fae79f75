# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernels that have names."""

import hashlib
import platform
from pathlib import Path

from .arch import ARM64, ARMHF, I386, MIPSEL, RISCV64, X86_64
from .from_source import FromSource
from .host import Failure
from .kernel import Kernel, from_tree
from .packaged import Packaged

DEFAULT = "6.1"

KERNELS: dict[str, Packaged | FromSource] = {
    "5.10": Packaged("5.10", "bullseye", X86_64, "amd64"),
    "6.1": Packaged("6.1", "bookworm", X86_64, "amd64"),
    "6.12": Packaged("6.12", "bookworm", X86_64, "amd64"),
    "7.2": Packaged("7.2", "sid", X86_64, "amd64"),
    "6.1-rt": Packaged("6.1", "bookworm", X86_64, "rt-amd64"),
    "6.12-rt": Packaged("6.12", "bookworm", X86_64, "rt-amd64"),
    "6.1-arm64": Packaged("6.1", "bookworm", ARM64, "arm64"),
    "6.12-arm64": Packaged("6.12", "bookworm", ARM64, "arm64"),
    "6.1-armhf": Packaged("6.1", "bookworm", ARMHF, "armmp"),
    "6.12-armhf": Packaged("6.12", "bookworm", ARMHF, "armmp"),
    "6.1-i386": Packaged("6.1", "bookworm", I386, "686-pae"),
    "6.12-riscv64": Packaged("6.12", "trixie", RISCV64, "riscv64"),
    "6.1-mipsel": Packaged("6.1", "bookworm", MIPSEL, "4kc-malta"),
    "appliance": FromSource(
        "6.1", X86_64, "no BPF, BTF, kprobes, debugfs or SMP", ("appliance", "tracepoints")
    ),
    "appliance-notrace": FromSource("6.1", X86_64, "the same without tracepoints", ("appliance",)),
}

# Slow, and quick to complain. `scripts/test --torture` runs on these.
DEBUG_KERNELS = {
    "debug-kasan": FromSource(
        "6.1", X86_64, "KASAN, UBSAN, kmemleak, lockdep", ("tracepoints", "debug", "kasan")
    ),
    "debug-rt": FromSource("6.12", X86_64, "PREEMPT_RT, lockdep", ("tracepoints", "debug", "rt")),
    "debug-nmi": FromSource(
        "6.12", ARM64, "arm64, pseudo-NMI, lockdep", ("tracepoints", "debug", "nmi")
    ),
}
NAMED = KERNELS | DEBUG_KERNELS


def obtain(name_or_tree: str) -> Kernel:
    """Fetches or builds a named kernel, or describes a tree that the user built."""
    if platform.machine() != "x86_64":
        raise Failure("guests can be run from an x86-64 machine only")
    if name_or_tree in NAMED:
        return NAMED[name_or_tree].obtain(name_or_tree)
    tree = Path(name_or_tree).resolve()
    if not tree.is_dir():
        raise Failure(f"{name_or_tree} is neither a folder nor one of {', '.join(NAMED)}")
    return from_tree(tree, f"{tree.name}-{hashlib.sha256(bytes(tree)).hexdigest()[:6]}")
