# SPDX-License-Identifier: GPL-2.0-or-later
"""The interpreters that tests run on the host, by language and version. Debian's comes first."""

import pytest

from harness import runtimes
from lib.arch import X86_64

OTHER_PYTHONS = "2.7", "3.6", "3.7", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14"
VERSIONS = {
    "python": ("debian", *OTHER_PYTHONS),
    "lua": ("5.4", "5.1", "5.2", "5.3"),
    "php": ("8.2", "7.4"),
    "ruby": ("3.1", "2.7"),
    "perl": ("5.36", "5.32"),
}


def versions(language):
    """Parameters for a fixture."""
    first, *others = VERSIONS[language]
    return [first, *(pytest.param(version, marks=pytest.mark.slow) for version in others)]


def each(*languages):
    """Runs a test for every version of these."""
    cases = [
        pytest.param(language, version, marks=[pytest.mark.slow] if index else [])
        for language in languages
        for index, version in enumerate(VERSIONS[language])
    ]
    return pytest.mark.parametrize("language, version", cases)


def _older_ruby():
    root, loader = runtimes.from_debian("bullseye", X86_64, "ruby2.7")
    folders = (f"-I{root}/usr/{lib}/ruby/2.7.0" for lib in ("lib", f"lib/{X86_64.triplet}"))
    return *loader, root / "usr/bin/ruby2.7", "--disable-gems", *folders


def command(language, version):
    """The words that come before a script's path."""
    is_debians = version == VERSIONS[language][0]
    if language == "lua":
        return (f"/usr/bin/lua{version}",)
    if language == "ruby":
        return ("/usr/bin/ruby3.1", "--disable-gems") if is_debians else _older_ruby()
    if language == "php" and is_debians:
        return "/usr/bin/php8.2", "-n"
    if language == "php":
        root, loader = runtimes.from_debian("bullseye", X86_64, "php7.4-cli")
        return *loader, root / "usr/bin/php7.4", "-n"
    if is_debians:
        return ("/usr/bin/python3" if language == "python" else "/usr/bin/perl",)
    return (runtimes.from_conda(f"{language}={version}") / "bin" / language,)
