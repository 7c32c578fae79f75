# SPDX-License-Identifier: GPL-2.0-or-later
"""What `@pytest.mark.needs(...)` can ask of a guest."""

import re

from lib.arch import ARCHES
from lib.kernel import read_config

# Options that have had another name
FORMER_NAMES = {"UPROBE_EVENTS": "UPROBE_EVENT", "KPROBE_EVENTS": "KPROBE_EVENT"}


def _version(text):
    return [int(number) for number in re.match(r"(\d+)\.(\d+)", text).groups()]


def _has(kernel, config, feature):
    """A config option without its prefix, an architecture, or the oldest version, as "5.2"."""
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
