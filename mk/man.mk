# SPDX-License-Identifier: GPL-2.0-or-later
# The page is committed, since a cross build cannot run beeread. A test says when it is stale.
.PHONY: man

$(BUILD)/beeread.1: $(BUILD)/beeread docs/beeread.1.in mk/man.awk
	$< --help | awk -v version=$(VERSION) -f mk/man.awk - docs/beeread.1.in > $@

man: $(BUILD)/beeread.1
	cp $< docs/beeread.1
