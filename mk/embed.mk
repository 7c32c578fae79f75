# SPDX-License-Identifier: GPL-2.0-or-later
# The assembler includes these files (see user/export/embed.h), so the compiler does not list them.
$(BUILD)/user/export/graphs/svg.o $(BUILD)/user/export/web/html.o: \
	$(filter-out %.c,$(wildcard user/export/web/*))
