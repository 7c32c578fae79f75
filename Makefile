# SPDX-License-Identifier: GPL-2.0-or-later
VERSION := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' dkms.conf)

BUILD ?= build
KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
endif
ifeq ($(origin AR),default)
AR := $(CROSS_COMPILE)ar
endif

BEE_CFLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DBEE_VERSION='"$(VERSION)"' \
	-Iinclude -Iuser -I$(BUILD)/gen -pthread -ffunction-sections -fdata-sections \
	-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers
# What an old gcc warns of in vain: hints that it does not know, and "= { 0 }".
BEE_CFLAGS += -Wno-unknown-pragmas \
	$(if $(filter 4.%,$(shell $(CC) -dumpversion 2>/dev/null)),-Wno-attributes -Wno-missing-braces)
BEE_LDFLAGS := -pthread -Wl,--gc-sections
ifeq ($(STATIC),1)
BEE_LDFLAGS += -static -s
endif

SOURCES := $(filter-out user/cli/main.c $(wildcard user/scope/*.c), \
	$(wildcard user/*/*.c user/*/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*_test.c))
TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/tools/%,$(wildcard tests/tools/*.c))
LINK = $(CC) $(CFLAGS) $(BEE_LDFLAGS) $(LDFLAGS) -o $@ $^ $(BEE_LIBS) $(LDLIBS)

.PHONY: all module unit-tests tools clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/beeread module

# Each area adds its own rules: embedded files, libraries, installing, packaging.
include $(wildcard mk/*.mk)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BEE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/libbeeread.a: $(OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/beeread: $(BUILD)/user/cli/main.o $(BUILD)/libbeeread.a
	$(LINK) $(BEEREAD_LDFLAGS)

$(BUILD)/tests/%_test: $(BUILD)/tests/unit/%_test.o $(BUILD)/libbeeread.a
	$(LINK) -lcmocka

$(BUILD)/tools/%: $(BUILD)/tests/tools/%.o $(BUILD)/libbeeread.a
	@mkdir -p $(@D)
	$(LINK)

unit-tests: $(UNIT_TESTS)
tools: $(TOOLS)

module:
	@test -d $(KDIR) || { echo "No kernel headers in $(KDIR): install them, set KDIR," \
		"or build only the reader with 'make $(BUILD)/beeread'" >&2; exit 1; }
	$(MAKE) -C $(KDIR) M=$(CURDIR)/kmod modules

clean:
	$(RM) -r $(BUILD)
	if test -d $(KDIR); then $(MAKE) -C $(KDIR) M=$(CURDIR)/kmod clean; fi

-include $(wildcard $(BUILD)/user/*/*.d $(BUILD)/user/*/*/*.d $(BUILD)/tests/*/*.d)
