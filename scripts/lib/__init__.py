# SPDX-License-Identifier: GPL-2.0-or-later
"""What the scripts and the tests share: kernels, builds and guests."""
