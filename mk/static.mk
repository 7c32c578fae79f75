# SPDX-License-Identifier: GPL-2.0-or-later
# Turning STATIC on or off changes no file, yet the reader must be linked again.
LINKED_AS := $(BUILD)/linked-$(if $(filter 1,$(STATIC)),static,dynamic)

ifeq ($(wildcard $(LINKED_AS)),)
.PHONY: $(LINKED_AS)
endif

$(BUILD)/user/cli/main.o: $(LINKED_AS)

$(LINKED_AS):
	@mkdir -p $(@D)
	@$(RM) $(BUILD)/linked-*
	@touch $@
