# SPDX-License-Identifier: GPL-2.0-or-later
"""The fixtures' machinery. docs/testing.md shows how to use it."""
