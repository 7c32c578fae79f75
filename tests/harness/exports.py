# SPDX-License-Identifier: GPL-2.0-or-later
"""Checks a module's imports against what upstream kernels export."""

import re

from lib.host import CHECKOUT, run


def unknown_imports(module):
    lines = (CHECKOUT / "tests/fixtures/upstream-exports.txt").read_text().splitlines()
    allowed = re.compile("|".join(line for line in lines if line and not line.startswith("#")))
    imports = re.findall(r" UND (\S+)", run("readelf", "--symbols", "--wide", module))
    assert "misc_register" in imports
    return [name for name in imports if not allowed.fullmatch(name)]
