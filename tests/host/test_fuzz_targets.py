# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the fuzz targets in the ordinary build, on their seeds and on what once made them fail."""

import subprocess

import pytest

from fuzz import seeds
from lib import build
from lib.arch import X86_64
from lib.host import CHECKOUT

TARGETS = sorted(path.stem.removesuffix("_fuzz") for path in CHECKOUT.glob("tests/fuzz/*_fuzz.c"))


@pytest.fixture(scope="module", autouse=True)
def built(beeread):
    build.make(X86_64, "fuzz-targets")


@pytest.mark.parametrize("target", TARGETS)
def test_a_target_survives_its_seeds_and_findings(target, tmp_path):
    seeds.write(target, tmp_path)
    inputs = [*tmp_path.iterdir(), *CHECKOUT.glob(f"tests/fixtures/fuzz/{target}/*")]
    done = subprocess.run([seeds.TARGETS / target, *inputs], capture_output=True)
    assert done.returncode == 0, done.stderr[-2000:].decode(errors="replace")
    assert done.stderr.count(b"Running ") == len(inputs) > 0
    if "fuzz_runtime" in (CHECKOUT / f"tests/fuzz/{target}_fuzz.c").read_text():
        assert b"named frames of" in done.stderr, "no seed gets as far as a name"
