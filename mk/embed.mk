# SPDX-License-Identifier: GPL-2.0-or-later
# The assembler includes these files (see user/export/embed.h), so the compiler does not list them.
$(BUILD)/user/export/svg.o $(BUILD)/user/export/html.o: $(wildcard user/export/web/*)
