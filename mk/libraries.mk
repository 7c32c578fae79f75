# SPDX-License-Identifier: GPL-2.0-or-later
# The reader's libraries are looked at once for each build folder, before anything is compiled.
FOUND := $(BUILD)/gen/found.h
LINKED_AS := $(BUILD)/linked-$(if $(filter 1,$(STATIC)),static,dynamic)
BEE_LIBS = $(shell cat $(BUILD)/gen/libraries)

$(FOUND): mk/libraries.sh mk/eu_search.c $(LINKED_AS)
	@mkdir -p $(@D)
	@LDLIBS='$(LDLIBS)' sh $< $(@D) $(CC) $(BEE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(BEE_LDFLAGS) $(LDFLAGS)

$(OBJECTS): | $(FOUND)
$(BUILD)/user/cli/main.o: $(FOUND)

# Turning STATIC on or off changes no file, yet other libraries are linked.
ifeq ($(wildcard $(LINKED_AS)),)
.PHONY: $(LINKED_AS)
endif

$(LINKED_AS):
	@mkdir -p $(@D)
	@$(RM) $(BUILD)/linked-*
	@touch $@
