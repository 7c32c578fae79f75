# SPDX-License-Identifier: GPL-2.0-or-later
"""Rules inferred from instructions, against the CFI that GCC writes for the same code."""

import collections
import re
import subprocess

import pytest

from lib import sysroot, toolchain
from lib.arch import ARM64, ARMHF, MIPSEL, RISCV64, X86_64
from lib.host import CHECKOUT

TARGETS = {
    "x86_64": (X86_64, []),
    "i386": (X86_64, ["-m32"]),
    "arm64": (ARM64, ["-mbranch-protection=standard"]),
    "thumb": (ARMHF, ["-mthumb"]),
    "arm": (ARMHF, ["-marm"]),
    "riscv64": (RISCV64, []),
    "mipsel": (MIPSEL, []),
}
SOURCES = ["unwind/follow.c", "unwind/expression.c", "unwind/arm.c", "base/intern.c", "base/io.c"]
INSTRUCTION = re.compile(r"^ +([0-9a-f]+):\t(?!\.|.*nop|xchg|lea +0x0\(%e[sd]i)", re.MULTILINE)


# Those of minimal guests would each fetch a compiler.
CASES = [
    pytest.param(name, marks=[pytest.mark.slow] if arch.minimal_with_gcc else [])
    for name, (arch, _) in TARGETS.items()
]


@pytest.mark.parametrize("target", CASES)
def test_inferred_rules_agree_with_the_compilers(tools, tmp_path, target):
    arch, flags = TARGETS[target]
    compiler, objdump = (toolchain.program(arch, name) for name in ("gcc", "objdump"))
    if arch.minimal_with_gcc:
        flags = sysroot.compiler_flags(arch)
    library = tmp_path / "library.so"
    includes = ["-I.", "-I../include", "-idirafter", "/usr/include/x86_64-linux-gnu"]
    build = ["-O2", "-g1", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, *includes]
    subprocess.run([compiler, *flags, *build, *SOURCES], cwd=CHECKOUT / "user", check=True)
    listing = subprocess.check_output(
        [objdump, "-d", "--no-show-raw-insn", "-j", ".text", library], text=True
    )
    if arch is MIPSEL:  # An interrupt in a delay slot is reported at its branch.
        listing = re.sub(r"(:\t(?:j|b(?!reak)).*\n).*\n", r"\1", listing)
    sites = "".join(f"{at} {target == 'thumb':d}\n" for at in INSTRUCTION.findall(listing))
    output = subprocess.check_output([tools / "check_inference", library], input=sites, text=True)
    verdicts = collections.Counter(line.split()[0] for line in output.splitlines())

    assert verdicts.total() > 2000
    assert verdicts["same"] / verdicts.total() > 0.98, verdicts
    assert verdicts["other"] / verdicts.total() < 0.005, verdicts
