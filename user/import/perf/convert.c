// SPDX-License-Identifier: GPL-2.0-or-later
/* perf.data as a source: its records go to the encoder in time order, and the frames get names. */
#include "import/perf/convert.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/io.h"
#include "import/perf/survey.h"
#include "record/encode/merge.h"
#include "record/encode/naming.h"
#include "record/encode/sched.h"

#define MAGIC_BYTES 8
#define RULE_BUDGET_BYTES (64 * BEE_MIB)
/* perf does not record which bits hold a pointer's signature. Linux gives arm64 programs 48. */
#define ARM64_ADDRESS_MASK (((uint64_t)1 << 48) - 1)

struct conversion {
	struct bee_queue queue;
	struct bee_record_source source;
	struct bee_perf_file file;
	struct bee_perf_host host;
	struct bee_perf_survey survey;
	struct bee_files files;
	struct bee_encoder encoder;
	struct bee_perf_feed feed;
	size_t next; /* entry */
	uint64_t uncounted_losses; /* told of by LOST records, and by no event's own count yet */
};

bool bee_is_perf_data(const void *bytes, size_t size)
{
	return size >= MAGIC_BYTES &&
	       (!memcmp(bytes, "PERFILE2", MAGIC_BYTES) ||
		!memcmp(bytes, "2ELIFREP", MAGIC_BYTES) || !memcmp(bytes, "PERFFILE", MAGIC_BYTES));
}

bool bee_is_perf_folder(int fd)
{
	int inner = bee_open_regular(fd, "data");
	char start[MAGIC_BYTES];
	bool is_perfs = inner >= 0 && bee_read_at(inner, start, sizeof(start), 0) == 0 &&
			bee_is_perf_data(start, sizeof(start));

	if (inner >= 0)
		close(inner);
	return is_perfs;
}

/* All events share a ring, so any loss may have taken switches. */
static enum bee_loss kind_of_ring_loss(const struct conversion *c)
{
	return c->survey.recorded & BEE_RECORDED_SCHED ? BEE_LOSS_SCHED : BEE_LOSS_SAMPLES;
}

static void count_loss(struct conversion *c, const struct bee_perf_record *record,
		       enum bee_loss kind, uint64_t count)
{
	if (count)
		bee_encode_loss(&c->encoder, &(struct bee_loss_facts){ .time_ns = record->time_ns,
								       .cpu = record->cpu,
								       .kind = kind,
								       .count = count });
}

/* As it ends, perf adds each event's count of losses. LOST records have told of most of those. */
static void count_final_loss(struct conversion *c, const struct bee_perf_stream *stream,
			     const struct bee_perf_record *record)
{
	uint64_t told = BEE_MIN(record->nr_lost, c->uncounted_losses);

	c->uncounted_losses -= told;
	if (stream->is_sampler)
		count_loss(c, record, BEE_LOSS_SAMPLES,
			   record->nr_lost - (kind_of_ring_loss(c) == BEE_LOSS_SAMPLES ? told : 0));
	else if (stream->format.kind)
		count_loss(c, record, BEE_LOSS_SCHED, record->nr_lost - told);
}

static int encode_entry(struct conversion *c, const struct bee_perf_entry *entry)
{
	struct bee_perf_record record;
	const struct bee_perf_file_event *event =
		bee_perf_file_decode(&c->file, entry->offset, entry->size, &record);

	if (!event)
		return -1;
	if (entry->time_ns > c->survey.end_ns && record.type != BEE_PERF_LOST &&
	    record.type != BEE_PERF_LOST_SAMPLES)
		return 0;
	record.is_made_up = record.type == BEE_PERF_LOST_SAMPLES ? !record.time_ns :
								   !entry->time_ns;
	record.time_ns = c->queue.next_ns;
	record.cpu = record.cpu == UINT32_MAX ? 0 : record.cpu;
	c->host.mapping = &record.mmap;
	if (!bee_perf_feed(&c->feed, &event->stream, &record))
		return bee_perf_file_fail_damaged(&c->file, entry->offset);
	if (entry->is_gap) {
		bee_encode_gap(&c->encoder, record.time_ns, record.cpu, kind_of_ring_loss(c));
	} else if (record.type == BEE_PERF_LOST) {
		c->uncounted_losses += record.nr_lost;
		count_loss(c, &record, kind_of_ring_loss(c), record.nr_lost);
	} else if (record.type == BEE_PERF_LOST_SAMPLES && record.is_made_up) {
		count_final_loss(c, &event->stream, &record);
	} else if (record.type == BEE_PERF_LOST_SAMPLES) {
		count_loss(c, &record, BEE_LOSS_SAMPLES, record.nr_lost);
	} else if (record.type == BEE_PERF_THROTTLE) {
		count_loss(c, &record, BEE_LOSS_THROTTLED, 1);
	} else if (record.type == BEE_PERF_SAMPLE) {
		c->encoder.delivered++;
	}
	return 0;
}

static void aim_queue(struct conversion *c)
{
	const struct bee_perf_survey *survey = &c->survey;

	c->queue.next_ns = BEE_NEVER_NS;
	if (c->next < survey->entries.len)
		c->queue.next_ns =
			BEE_MIN(BEE_MAX(survey->entries.at[c->next].time_ns, survey->start_ns),
				survey->end_ns);
}

static int drain(struct bee_queue *queue, uint64_t until_ns, struct bee_error *err)
{
	struct conversion *c = (struct conversion *)queue;
	int taken = 0;

	(void)err; /* It is the import's. */
	do {
		if (encode_entry(c, &c->survey.entries.at[c->next++]) < 0)
			return -1;
		aim_queue(c);
	} while (++taken < BEE_DRAIN_RECORDS && queue->next_ns < until_ns);
	return taken;
}

/* A round is a second of the recording, after which threads that have ended can be forgotten. */
static int look(struct bee_record_source *source, struct bee_look *found, struct bee_merge *merge,
		struct bee_error *err)
{
	struct conversion *c = (void *)((char *)source - offsetof(struct conversion, source));

	(void)err;
	aim_queue(c);
	if (c->queue.next_ns + BEE_NS_PER_S < c->survey.end_ns)
		found->complete_ns = c->queue.next_ns + BEE_NS_PER_S;
	bee_merge_add(merge, &c->queue);
	return 0;
}

static void describe_machine(struct conversion *c)
{
	const struct bee_perf_survey *survey = &c->survey;
	struct bee_machine *machine = &c->encoder.machine;

	machine->source = BEE_FROM_PERF_FILE;
	machine->recorded = survey->recorded;
	machine->untold = survey->untold;
	machine->sample_hz = survey->config.sample_hz;
	machine->stack_bytes = survey->config.stack_bytes;
	machine->start_boottime_ns = machine->start_ns;
	if (!c->file.realtime_offset_ns)
		machine->start_realtime_ns = 0;
	if (bee_perf_host_trusts_symfs(&c->host))
		machine->untold |= BEE_UNTOLD_BUILDS;
}

static void begin(struct conversion *c, struct bee_writer *writer)
{
	struct bee_perf_survey *survey = &c->survey;
	struct bee_host *host = &c->host.host;
	struct utsname ours;

	bee_perf_host_begin(&c->host, survey->end_ns);
	if (survey->has_kernel_frames && !bee_perf_kernel_begin(&c->host))
		survey->untold |= BEE_UNTOLD_KERNEL_NAMES;
	host->nr_cpus = c->file.nr_cpus ?
				BEE_MIN(c->file.nr_cpus, BEE_CPU_SET_SIZE) :
				(uint32_t)(survey->traces_switches ? BEE_CPU_SET_SIZE : 1);
	host->nr_cpus = BEE_MAX(host->nr_cpus, (uint32_t)survey->latest_ns.len);
	bee_encoder_init(&c->encoder,
			 &(struct bee_encoder_setup){ .config = &survey->config,
						      .host = host,
						      .files = &c->files,
						      .writer = writer,
						      .followed_pid = c->file.followed_pid,
						      .start_ns = survey->start_ns });
	describe_machine(c);
	/* A file that was cut short does not say, and has no build IDs: only local files can match. */
	uname(&ours);
	c->feed = (struct bee_perf_feed){
		.encoder = &c->encoder,
		.arch = bee_arch_of_name(c->file.arch ? host->arch : ours.machine),
		.has_own_sideband = true,
		.follows_all = true,
		.sees_all_switches = c->file.is_system_wide,
		.traces_switches = survey->traces_switches,
	};
	c->feed.has_partial_regs = bee_perf_has_partial_regs(c->feed.arch, host->release);
	if (c->feed.has_partial_regs && survey->config.stack_bytes)
		c->encoder.machine.untold |= BEE_UNTOLD_REGISTERS | BEE_UNTOLD_CALLERS;
	if (c->feed.arch && c->feed.arch->abi == BEE_ABI_ARM64)
		c->feed.address_mask = ARM64_ADDRESS_MASK;
	bee_encoder_begin_segment(&c->encoder, survey->start_ns);
	for (uint32_t cpu = 0; cpu < survey->latest_ns.len; cpu++)
		if (survey->latest_ns.at[cpu])
			bee_encode_online(&c->encoder, survey->start_ns, cpu);
}

static int encode(struct conversion *c, int out_fd, const char *out_path)
{
	const struct bee_import *import = c->file.import;
	struct bee_writer *writer = bee_writer_create(out_fd, out_path);
	struct bee_encoder *encoder = &c->encoder;
	uint64_t end_ns = c->survey.end_ns + 1;

	bee_files_init(&c->files, RULE_BUDGET_BYTES);
	begin(c, writer);

	int result = bee_merge_all(encoder, &c->source, import->err);

	/* Without its last event, the capture shows as unfinished. */
	if (result == 0 && !c->file.is_cut)
		bee_encode_end(encoder, end_ns, encoder->delivered + encoder->lost, 0);
	if (result == 0)
		result = bee_writer_flush(writer, end_ns, import->err);
	if (result == 0) {
		if (c->file.is_cut)
			bee_warn("%s is cut short: perf was killed, or this is part of a copy",
				 import->path);
		bee_perf_host_warn(&c->host);
		result = bee_name_recording(out_fd, out_path, import->naming, &c->files, writer,
					    import->err);
	}
	bee_perf_feed_free(&c->feed);
	bee_encoder_free(encoder);
	bee_files_free(&c->files);
	bee_writer_destroy(writer);
	return result;
}

static int check_arch(const struct bee_perf_file *file)
{
	const char *name = bee_intern_get(&file->texts, file->arch);

	bee_vec_for_each(event, &file->events)
		if (event->stream.attr.sample_type & PERF_SAMPLE_STACK_USER && *name &&
		    !bee_arch_of_name(name))
			return bee_import_fail(
				file->import,
				"has stack copies from %.20s, which beeread cannot unwind; "
				"run 'perf script' where it was recorded, and give the text",
				name);
	return 0;
}

/* Every mapped file is held open until its frames have their names. */
static void allow_many_files(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

int bee_perf_data_convert(const struct bee_import *import, int fd, int out_fd, const char *out_path)
{
	struct conversion *c = bee_new(struct conversion);
	int result = -1;

	c->queue = (struct bee_queue){ .rank = BEE_RANK_KERNEL, .drain = drain };
	c->source = (struct bee_record_source){ .fd = -1, .look = look };
	c->file = (struct bee_perf_file){ .import = import, .fd = fd };
	c->host.file = &c->file;
	allow_many_files();
	if (bee_perf_file_open(&c->file) == 0 &&
	    bee_perf_survey(&c->file, &c->host, &c->survey) == 0 && check_arch(&c->file) == 0)
		result = encode(c, out_fd, out_path);
	bee_perf_survey_free(&c->survey);
	bee_perf_host_free(&c->host);
	bee_perf_file_close(&c->file);
	free(c);
	return result;
}
