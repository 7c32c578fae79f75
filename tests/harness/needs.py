# SPDX-License-Identifier: GPL-2.0-or-later
"""What `@pytest.mark.needs(...)` can ask of a guest."""

import re
from pathlib import Path

from lib.arch import ARCHES
from lib.kernel import read_config

# Options that have had another name
FORMER_NAMES = {"UPROBE_EVENTS": "UPROBE_EVENT", "KPROBE_EVENTS": "KPROBE_EVENT"}

# What vendors have backported: the release that brought it, a header, and how that header tells.
BACKPORTS = {
    "uprobe semaphores": ("4.20", "linux/uprobes.h", lambda text: "ref_ctr_offset" in text),
    "kprobes that skip": ("4.19", "linux/kprobes.h", lambda text: "break_handler" not in text),
    "states in ftrace": ("4.19", "trace/events/sched.h", lambda text: "(state - 1)" in text),
}


def _version(text):
    return [int(number) for number in re.match(r"(\d+)\.(\d+)", text).groups()]


def _has_backport(kernel, header, tells):
    """Only a tree that the user built can be so old. With O=, its sources are behind a link."""
    paths = (kernel.kdir / folder / "include" / header for folder in (".", "source"))
    return tells(next(filter(Path.exists, paths)).read_text())


def _has(kernel, config, feature):
    """An option without CONFIG_, an architecture, the oldest version, or one of BACKPORTS."""
    if feature in BACKPORTS:
        version, header, tells = BACKPORTS[feature]
        return _has(kernel, config, version) or _has_backport(kernel, header, tells)
    if feature.startswith("not "):
        return not _has(kernel, config, feature.removeprefix("not "))
    if feature in (arch.name for arch in ARCHES):
        return feature == kernel.arch.name
    if feature[0].isdigit() and "." in feature:
        return _version(kernel.release) >= _version(feature)
    if not feature.isupper():
        raise ValueError(f"{feature} is no config option, architecture or version")
    return any(f"CONFIG_{name}" in config for name in (feature, FORMER_NAMES.get(feature)))


def lacking(kernel, features):
    config = read_config(kernel.kdir)
    return [feature for feature in features if not _has(kernel, config, feature)]
