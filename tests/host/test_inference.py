# SPDX-License-Identifier: GPL-2.0-or-later
"""Rules inferred from instructions, against the CFI that GCC writes for the same code."""

import collections
import re
import subprocess

import pytest

from lib.host import CHECKOUT

TARGETS = {
    "x86_64": ("", []),
    "i386": ("", ["-m32"]),
    "arm64": ("aarch64-linux-gnu-", ["-mbranch-protection=standard"]),
    "thumb": ("arm-linux-gnueabihf-", ["-mthumb"]),
    "arm": ("arm-linux-gnueabihf-", ["-marm"]),
}
SOURCES = ["unwind/follow.c", "unwind/expression.c", "unwind/arm.c", "base/intern.c", "base/io.c"]
INSTRUCTION = re.compile(r"^ +([0-9a-f]+):\t(?!\.|.*nop|xchg|lea +0x0\(%e[sd]i)", re.MULTILINE)


@pytest.mark.parametrize("target", TARGETS)
def test_inferred_rules_agree_with_the_compilers(tools, tmp_path, target):
    prefix, flags = TARGETS[target]
    library = tmp_path / "library.so"
    includes = ["-I.", "-I../include", "-idirafter", "/usr/include/x86_64-linux-gnu"]
    build = ["-O2", "-g1", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, *includes]
    subprocess.run([f"{prefix}gcc", *flags, *build, *SOURCES], cwd=CHECKOUT / "user", check=True)
    listing = subprocess.check_output(
        [f"{prefix}objdump", "-d", "--no-show-raw-insn", "-j", ".text", library], text=True
    )
    sites = "".join(f"{at} {target == 'thumb':d}\n" for at in INSTRUCTION.findall(listing))
    output = subprocess.check_output([tools / "check_inference", library], input=sites, text=True)
    verdicts = collections.Counter(line.split()[0] for line in output.splitlines())

    assert verdicts.total() > 2000
    assert verdicts["same"] / verdicts.total() > 0.98, verdicts
    assert verdicts["other"] / verdicts.total() < 0.005, verdicts
