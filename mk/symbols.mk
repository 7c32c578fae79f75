# SPDX-License-Identifier: GPL-2.0-or-later
# For MiniDebugInfo. libdw depends on it already.
BEE_LIBS += -llzma
