/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The recorder without the module, for tools that bring x86-64 records of their own. */
#ifndef BEE_TESTS_FEEDER_H
#define BEE_TESTS_FEEDER_H

#include <err.h>
#include <fcntl.h>

#include "record/encode/machine.h"
#include "record/naming.h"
#include "process/opener.h"
#include "record/module/translator.h"

#define NR_REGS 17
#define REG_SP 7
#define REG_PC 16

struct feeder {
	const char *path;
	int fd;
	struct bee_files files;
	struct bee_translator translator;
};

static inline void feeder_start(struct feeder *feeder, const char *path,
				const struct bee_record_config *config, uint32_t nr_cpus,
				uint64_t time_ns)
{
	struct bee_translator *translator = &feeder->translator;

	feeder->path = path;
	feeder->fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
	if (feeder->fd < 0)
		err(1, "%s", path);
	bee_files_init(&feeder->files, 20 * BEE_MIB);
	bee_translator_init(translator, config, &feeder->files,
			    &(struct bee_info){ .nr_cpus = nr_cpus, .address_mask = UINT64_MAX });
	translator->machine = bee_machine_measure(config, nr_cpus, 0, time_ns);
	translator->writer = bee_writer_create(feeder->fd, path);
	translator->has_started = true;
	bee_translator_begin_segment(translator, time_ns);
}

static inline void feeder_tend_segment(struct feeder *feeder, uint64_t time_ns)
{
	struct bee_translator *translator = &feeder->translator;

	if (translator->delivered % BEE_SEGMENT_CHECK_INTERVAL == 0 &&
	    bee_writer_is_full(translator->writer))
		bee_translator_begin_segment(translator, time_ns);
}

static inline void feed(struct feeder *feeder, uint32_t cpu, const struct bee_record *record)
{
	feeder_tend_segment(feeder, record->time_ns);
	if (!bee_translate_record(&feeder->translator, cpu, record))
		errx(1, "a record of type %u was refused", record->type);
}

/* Writes it at @at, after the kernel's frames, and into @stack. Gives the end of what it wrote. */
static inline uint8_t *put_user_half(struct bee_stack *stack, uint8_t *at,
				     const uint64_t regs[NR_REGS], const void *bytes, uint32_t size)
{
	stack->abi = BEE_ABI_X86_64;
	stack->nr_regs = NR_REGS;
	stack->valid_regs = (1 << NR_REGS) - 1;
	stack->nr_pieces = 1;
	at = mempcpy(at, regs, NR_REGS * sizeof(*regs));
	at = mempcpy(at, &(struct bee_piece){ regs[REG_SP], size & ~7U }, sizeof(struct bee_piece));
	return mempcpy(at, bytes, size & ~7U);
}

/* Ends the capture, and appends its names. */
static inline void feeder_finish(struct feeder *feeder, uint64_t time_ns)
{
	struct bee_translator *translator = &feeder->translator;
	struct bee_error error;

	bee_writer_event(
		translator->writer,
		&(struct bee_event){ BEE_EVENT_END, .time_ns = time_ns,
				     .end = { translator->delivered, translator->delivered } });
	if (bee_writer_flush(translator->writer, time_ns, &error) < 0 ||
	    bee_name_recording(feeder->fd, feeder->path, &(struct bee_naming_options){ 0 },
			       &feeder->files, translator->writer, &error) < 0)
		errx(1, "%s", error.text);
}

#endif
