# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's ready-made kernels."""

import lzma
import re
from dataclasses import dataclass
from pathlib import Path

from . import cache, toolchain
from .arch import X86_64, Arch
from .archive import Archive
from .host import Failure, run
from .kernel import Kernel, read_config

XZ_MAGIC = b"\xfd7zXZ\0\0\1"


def _quick_to_boot(image: Path, kdir: Path) -> Path:
    """An emulated CPU takes seconds over xz, so unpack it here. Such a kernel loses KASLR."""
    if not {"CONFIG_PVH", "CONFIG_KERNEL_XZ"} <= read_config(kdir).keys():
        return image

    def unpack(folder: Path) -> None:
        packed = image.read_bytes()
        payload = packed[packed.index(XZ_MAGIC) :]
        (folder / "vmlinux").write_bytes(lzma.LZMADecompressor().decompress(payload))

    return cache.entry(f"boot/{kdir.name}", unpack) / "vmlinux"


@dataclass(frozen=True)
class Packaged:
    series: str
    suite: str
    arch: Arch
    flavour: str

    def describe(self) -> str:
        return f"Debian's {self.series} {self.flavour}, from {self.suite}"

    def obtain(self, name: str) -> Kernel:
        root = cache.entry(f"kernels/{name}", self._fill)
        release = (root / "release").read_text()
        kdir = root / f"usr/src/linux-headers-{release}"
        return Kernel(
            name=name,
            arch=self.arch,
            release=release,
            image=_quick_to_boot(root / "image", kdir),
            kdir=kdir,
            # BTF for a module would take pahole, and nothing here reads it.
            make_variables=(
                f"CROSS_COMPILE={self.arch.triplet}-",
                "CONFIG_DEBUG_INFO_BTF_MODULES=",
                "CONFIG_PAHOLE_VERSION=0",
            ),
            compiler_path=root / "toolchain/path",
            modules_root=root,
        )

    def _newest_release(self, archive: Archive) -> str:
        shape = re.compile(rf"{re.escape(self.series)}\.\d+(-\d+|\+deb\d+)-{self.flavour}")
        names = (name.removeprefix("linux-headers-") for name in archive.names("linux-headers-"))
        releases = list(filter(shape.fullmatch, names))
        if not releases:
            raise Failure(
                f"{self.suite} no longer has {self.series}; update scripts/lib/catalog.py"
            )
        return max(releases, key=lambda release: [int(n) for n in re.findall(r"\d+", release)])

    def _fill(self, root: Path) -> None:
        archive = Archive(self.suite, self.arch)
        release = self._newest_release(archive)
        tops = [f"linux-image-{release}", f"linux-headers-{release}"]
        parts = {name for top in tops for name in archive.dependencies(top)}
        kbuild = next(name for name in parts if name.startswith("linux-kbuild-"))
        own = [name for name in parts if name.endswith(release) or "-common" in name]
        archive.unpack(sorted({*tops, *own}), root)
        Archive(self.suite, X86_64).unpack([kbuild], root)

        kdir = root / f"usr/src/linux-headers-{release}"
        makefile = kdir / "Makefile"
        makefile.write_text(makefile.read_text().replace("/usr/src/", f"{root}/usr/src/"))
        gcc_major = int(read_config(kdir)["CONFIG_GCC_VERSION"]) // 10000
        compiler = toolchain.fetch(self.suite, self.arch, gcc_major, kbuild)
        toolchain.relocate(root / "usr/lib" / kbuild, compiler)
        (root / "toolchain").symlink_to(compiler)

        if not (root / "lib").exists():
            (root / "lib").symlink_to("usr/lib")
        run("depmod", "--basedir", root, release)
        images = (*root.glob(f"boot/vmlinu[xz]-{release}"), root / f"lib/modules/{release}/vmlinuz")
        (root / "image").symlink_to(next(filter(Path.exists, images)))
        (root / "release").write_text(release)
