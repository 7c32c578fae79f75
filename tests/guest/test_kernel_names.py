# SPDX-License-Identifier: GPL-2.0-or-later
"""Kernel frames get the same names from the module as from /proc/kallsyms."""

import re

import pytest


@pytest.mark.parametrize(
    "stride", [pytest.param(23, marks=pytest.mark.long), pytest.param(1, marks=pytest.mark.slow)]
)
def test_the_module_names_functions_as_kallsyms_does(guest, stride):
    done = guest.run(f"{guest.beeread.parent}/tools/compare_kallsyms {stride}")
    *differences, totals = done.stdout.splitlines()
    assert differences == []
    in_kernel, in_modules, asked = map(int, re.findall(r"\d+", totals))
    assert in_kernel > 10_000 / stride and in_modules > 0
    assert asked > (in_kernel + in_modules) / 4
