# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds the programs that tests profile."""

import functools
import hashlib
import os
import time

from lib import build, cache, sysroot, toolchain
from lib.host import CHECKOUT, run

SOURCES = CHECKOUT / "tests/programs"
GUEST_LAG_SECONDS = 60


@functools.cache
def compile_for(arch, source, *flags):
    """Returns the built program, which has its source's name.

    The source is a path, or a name in tests/programs, where ".c" may be left out.
    The flags come after `-O2 -g -pthread`, so they can override those.
    """
    path = SOURCES / source
    path = path if path.suffix else path.with_suffix(".c")
    compiler = toolchain.program(arch, "g++" if path.suffix in (".cc", ".cpp") else "gcc")
    variant = hashlib.sha256(repr((path, flags)).encode()).hexdigest()[:8]
    program = build.folder_for(arch) / "programs" / variant / path.stem
    program.parent.mkdir(parents=True, exist_ok=True)
    defaults = ["-O2", "-g", "-pthread", f"-I{CHECKOUT}/include", *sysroot.compiler_flags(arch)]
    # The guest of another run may be reading it.
    with cache.locked(program.parent):
        fresh = program.with_name("fresh")
        run(compiler, *defaults, "-o", fresh, path, *flags, show_warnings=True)
        if not program.exists() or program.read_bytes() != fresh.read_bytes():
            # A guest's clock lags, and by it the file would be written just as it starts to run.
            os.utime(fresh, (time.time() - GUEST_LAG_SECONDS,) * 2)
            fresh.replace(program)
    return program
