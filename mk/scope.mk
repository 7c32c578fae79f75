# SPDX-License-Identifier: GPL-2.0-or-later
# The libraries that applications load. `make scope` builds them without the reader's dependencies.
.PHONY: scope install-scope

LIBDIR ?= $(PREFIX)/lib
PYTHONDIR ?= $(PREFIX)/lib/python3/dist-packages
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

SCOPE_SONAME := libbeescope.so.1
HEAP_SOURCES := $(addprefix user/scope/,bypass.c hooks.c rebind.c)
SCOPE_SOURCES := $(filter-out $(HEAP_SOURCES),$(wildcard user/scope/*.c)) \
	$(wildcard user/scope/collect/*.c) $(addprefix user/capture/,chunk.c schema.c writer.c) \
	$(addprefix user/base/,alloc.c available.c disk.c error.c hierarchy.c intern.c io.c map.c \
		outfile.c vec.c)
SCOPE_OBJECTS := $(SCOPE_SOURCES:%.c=$(BUILD)/pic/%.o)
# New in gcc 6.
NO_PLT := $(shell $(CC) -fno-plt -E -x c /dev/null >/dev/null 2>&1 && echo -fno-plt)
SCOPE_LIBS := -lz -pthread
# They stay loaded, since other threads may be inside a scope at a dlclose().
SCOPE_LINK = $(CC) $(CFLAGS) -shared -Wl,--gc-sections,--eh-frame-hdr,-z,nodelete $(LDFLAGS) \
	-o $@ $^ $(SCOPE_LIBS)

# $(1) is the folder of the headers, and $(2) that of the libraries. Heap samples need the index of
# the unwind tables, which gcc leaves out of a static program.
scope_pc = printf '%s\n' 'Name: beescope' 'Description: Scopes and requests for beeprof' \
	'Version: $(VERSION)' 'Cflags: -I$(1)' 'Libs: -L$(2) -lbeescope' \
	'Libs.private: $(SCOPE_LIBS) -Wl,--eh-frame-hdr'

all: scope
install: install-scope
scope: $(addprefix $(BUILD)/,libbeescope.a libbeescope.so libbeeheap.so beescope.pc)

$(BUILD)/pic/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BEE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -fPIC -fvisibility=hidden -fno-lto $(NO_PLT) \
		-fasynchronous-unwind-tables -MMD -MP -c -o $@ $<

# As one object, so that only its API can meet the program's own names.
$(BUILD)/libbeescope.a: $(SCOPE_OBJECTS)
	$(CC) -r -nostdlib -o $(BUILD)/pic/beescope.o $^
	$(OBJCOPY) --localize-hidden $(BUILD)/pic/beescope.o
	$(RM) $@
	$(AR) rcs $@ $(BUILD)/pic/beescope.o

$(BUILD)/$(SCOPE_SONAME): $(SCOPE_OBJECTS)
	$(SCOPE_LINK) -Wl,-soname,$(SCOPE_SONAME)

$(BUILD)/libbeescope.so: $(BUILD)/$(SCOPE_SONAME)
	ln -sf $(SCOPE_SONAME) $@

# With this soname, it stands in for libbeescope in a program that links that.
$(BUILD)/libbeeheap.so: $(SCOPE_OBJECTS) $(HEAP_SOURCES:%.c=$(BUILD)/pic/%.o)
	$(SCOPE_LINK) -ldl -Wl,-soname,$(SCOPE_SONAME)

$(BUILD)/beescope.pc: dkms.conf
	@mkdir -p $(@D)
	$(call scope_pc,$(CURDIR)/include,$(abspath $(BUILD))) > $@

install-scope: scope
	install -d $(addprefix $(DESTDIR),$(PREFIX)/include/beeprof $(PREFIX)/lib/beeprof \
		$(LIBDIR)/pkgconfig $(PYTHONDIR))
	install -m 644 -t $(DESTDIR)$(PREFIX)/include/beeprof include/beeprof/scope.h
	install -m 644 -t $(DESTDIR)$(LIBDIR) $(BUILD)/libbeescope.a $(BUILD)/$(SCOPE_SONAME)
	ln -sf $(SCOPE_SONAME) $(DESTDIR)$(LIBDIR)/libbeescope.so
	install -m 644 -t $(DESTDIR)$(PREFIX)/lib/beeprof $(BUILD)/libbeeheap.so
	install -m 644 -t $(DESTDIR)$(PYTHONDIR) bindings/python/beescope.py
	$(call scope_pc,$(PREFIX)/include,$(LIBDIR)) > $(DESTDIR)$(LIBDIR)/pkgconfig/beescope.pc

-include $(wildcard $(BUILD)/pic/user/*/*.d $(BUILD)/pic/user/*/*/*.d)
