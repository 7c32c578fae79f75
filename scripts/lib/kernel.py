# SPDX-License-Identifier: GPL-2.0-or-later
"""A kernel that is ready to boot and to build modules for."""

import re
from dataclasses import dataclass
from pathlib import Path

from .arch import ARCHES, Arch
from .host import Failure


@dataclass(frozen=True)
class Kernel:
    name: str
    arch: Arch
    release: str
    image: Path
    kdir: Path  # for `make -C`
    make_variables: tuple[str, ...]
    compiler_path: Path | None = None  # goes first on PATH in a module's build
    modules_root: Path | None = None  # holds lib/modules/RELEASE
    has_pseudo_nmi: bool = False  # and is booted with it on


def read_config(kdir: Path) -> dict[str, str]:
    return dict(re.findall(r"^(CONFIG_\w+)=(.*)", (kdir / ".config").read_text(), re.MULTILINE))


def from_tree(tree: Path, name: str) -> Kernel:
    """Describes the output folder of a kernel build."""
    release = tree / "include/config/kernel.release"
    if not release.exists():
        raise Failure(f"{tree} is not a built kernel tree; run make there first")
    config = read_config(tree)
    arch = next((arch for arch in ARCHES if arch.config_option in config), None)
    if not arch:
        raise Failure(f"{tree} is built for none of {', '.join(arch.name for arch in ARCHES)}")
    if not (tree / arch.boot_image).exists():
        raise Failure(f"{tree} has no {arch.boot_image}; run make there first")
    for option in ("CONFIG_9P_FS", "CONFIG_NET_9P_VIRTIO", "CONFIG_VIRTIO_CONSOLE"):
        if config.get(option) != "y":
            raise Failure(f"{tree} needs {option}=y; see scripts/configs/guest.config")
    return Kernel(
        name=name,
        arch=arch,
        release=release.read_text().strip(),
        image=tree / arch.boot_image,
        kdir=tree,
        make_variables=(f"ARCH={arch.kbuild}", f"CROSS_COMPILE={arch.cross_compile}"),
        has_pseudo_nmi="CONFIG_ARM64_PSEUDO_NMI" in config,
    )
