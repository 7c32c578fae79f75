# SPDX-License-Identifier: GPL-2.0-or-later
# `make fuzzers` builds the targets in tests/fuzz with libFuzzer, under $(BUILD)/sanitized.
# `make fuzz-targets` builds them as plain programs, which run the files that they are given.
.PHONY: fuzzers fuzz-targets

FUZZ_CC ?= clang
FUZZ_CFLAGS := -O1 -gline-tables-only -fno-omit-frame-pointer \
	-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
FUZZ_MAIN ?= $(BUILD)/tests/fuzz/main.o
FUZZ_TARGETS := $(patsubst tests/fuzz/%_fuzz.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SHARED := $(patsubst %,$(BUILD)/tests/fuzz/%.o,entry machine replay runtimes stacks)
# tests/fuzz/machine.c stands in for these, so that no input reaches the real machine.
FUZZ_WRAPPED := bee_open_regular bee_import_read bee_kallsyms_create bee_unloads_open \
	bee_device_add_memo bee_stack_register
# tests/tools/runtime_seed.h listens to these, to make seeds from real processes.
SEED_WRAPPED := $(addprefix bee_peek,_anew _number _word _prefetched _bytes _text) bee_peek \
	bee_elf_export bee_image_export bee_image_address bee_thread_pointer bee_stack_word \
	bee_stack_register bee_target_splice

$(BUILD)/tools/trace_runtime: BEE_LDFLAGS += $(SEED_WRAPPED:%=-Wl,--wrap=%)

fuzzers:
	$(MAKE) BUILD=$(BUILD)/sanitized CC=$(FUZZ_CC) CFLAGS='$(FUZZ_CFLAGS)' \
		FUZZ_LDFLAGS=-fsanitize=fuzzer FUZZ_MAIN= fuzz-targets

fuzz-targets: $(FUZZ_TARGETS)

$(BUILD)/fuzz/%: $(BUILD)/tests/fuzz/%_fuzz.o $(FUZZ_MAIN) $(FUZZ_SHARED) $(BUILD)/libbeeread.a \
		| $(addprefix $(BUILD)/fuzz/,program kallsyms modules)
	$(LINK) $(FUZZ_LDFLAGS) $(FUZZ_WRAPPED:%=-Wl,--wrap=%)

$(BUILD)/fuzz/program: tests/programs/tiny.c
	@mkdir -p $(@D)
	$(CROSS_COMPILE)gcc -O1 -nostdlib -static -o $@ $< \
		-Wl,--build-id=0xbee0bee0,--eh-frame-hdr,-z,noseparate-code

$(BUILD)/fuzz/kallsyms:
	@mkdir -p $(@D)
	printf 'ffffffff%b\n' '81000000 T _stext' '81000100 T schedule' '81000200 t vfs_read' \
		'81001000 T _etext' 'c0000000 t nvme_irq\t[nvme]' > $@

$(BUILD)/fuzz/modules:
	@mkdir -p $(@D)
	echo 'nvme 4096 0 - Live 0xffffffffc0000000' > $@
