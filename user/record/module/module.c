// SPDX-License-Identifier: GPL-2.0-or-later
/* Sets up, starts and stops the module, and offers its rings to the merge. */
#include "record/module/module.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "process/procfs.h"
#include "record/encode/merge.h"
#include "record/module/decoder.h"
#include "record/module/footprint.h"
#include "record/module/sleeper_stack.h"

struct module {
	struct bee_live_source live;
	struct bee_device device;
	struct bee_isolation isolation;
	struct bee_ring_decoder decoder;
	struct bee_walk_source walk_source;
	struct bee_status status; /* the latest */
	uint32_t memo_sets;
	uint64_t hooked_ns; /* when the hooks were set */
	bool is_stopped;
};

static struct module *module_of(struct bee_live_source *live)
{
	return BEE_CONTAINER_OF(live, struct module, live);
}

static uint64_t now_ns(const struct module *module)
{
	return bee_clock_ns(CLOCK_MONOTONIC) + module->live.source.clock_offset_ns;
}

/* The offset is 0, unless we are in a time namespace. */
static int measure_clock(struct module *module, struct bee_error *err)
{
	uint64_t before_ns = bee_clock_ns(CLOCK_MONOTONIC);

	if (bee_device_status(&module->device, err, &module->status) < 0)
		return -1;

	uint64_t module_ns = module->status.now_ns, after_ns = bee_clock_ns(CLOCK_MONOTONIC);

	if (module_ns + BEE_MARGIN_NS < before_ns || module_ns > after_ns + BEE_MARGIN_NS)
		module->live.source.clock_offset_ns = module_ns - after_ns;
	return 0;
}

static int set_up(struct bee_live_source *live, const struct bee_record_config *config,
		  uint32_t followed_pid, struct bee_error *err)
{
	struct module *module = module_of(live);
	struct bee_device *device = &module->device;
	uint32_t nr_online = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
	uint64_t memory_bytes = bee_memory_to_size_by();
	struct bee_sizing sizing = bee_size_recording(
		config, BEE_MIN(memory_bytes, device->info.max_session_bytes * 32), nr_online);

	live->rule_bytes = sizing.rule_bytes;
	live->sideband_bytes = sizing.sideband_bytes;
	live->sends_arguments = config->features & BEE_SOURCE_TASKS;
	if (device->info.sources & BEE_SOURCE_SYSCALLS)
		live->file_finder = (struct bee_file_finder){ .find = bee_device_open_file,
							      .find_regs = bee_device_thread_regs,
							      .context = device };
	live->symbol_finder =
		(struct bee_symbol_finder){ .find = bee_device_symbol, .context = device };
	live->untold = device->info.limits & BEE_LIMIT_REGISTERS ? BEE_UNTOLD_REGISTERS : 0;
	bee_proc_set_id_finder(
		(struct bee_id_finder){ .find = bee_device_inner_ids, .context = device });
	module->memo_sets = sizing.memo_sets;
	if (measure_clock(module, err) < 0 ||
	    bee_footprint_reserve(config, &sizing, nr_online, err) < 0 ||
	    bee_device_set_up(device, config, &sizing, followed_pid, err) < 0)
		return -1;
	return bee_isolation_start(&module->isolation, device, config, err);
}

static bool set_walks(struct bee_walk_source *source, const struct bee_walk_set *set)
{
	return bee_device_set_walks(&BEE_CONTAINER_OF(source, struct module, walk_source)->device,
				    set);
}

static uint64_t thread_pointer(struct bee_walk_source *source, uint32_t tid)
{
	const struct module *module = BEE_CONTAINER_OF(source, struct module, walk_source);
	struct bee_thread_regs regs;

	return bee_device_thread_regs(&module->device, tid, &regs) ? regs.thread_pointer : 0;
}

static int start(struct bee_live_source *live, struct bee_encoder *encoder, struct bee_error *err)
{
	struct module *module = module_of(live);

	bee_ring_decoder_init(&module->decoder, encoder, module->device.info.address_mask);
	module->decoder.isolation = &module->isolation;
	module->decoder.stacks.memos = (struct bee_memos){
		.device = &module->device,
		.nr_sets = module->memo_sets,
		.clock_offset_ns = live->source.clock_offset_ns,
	};
	module->walk_source = (struct bee_walk_source){ .set_walks = set_walks,
							.thread_pointer = thread_pointer };
	bee_runtimes_set_source(encoder->stacks.runtime_frames.runtimes, &module->walk_source);
	module->hooked_ns = now_ns(module);
	return bee_device_start(&module->device, encoder->config, err);
}

/* Asking for the status also has the module take up CPUs that are new, or no longer spared. */
static int update_status(struct module *module, struct bee_look *look, struct bee_error *err)
{
	const struct bee_status earlier = module->status, *status = &module->status;
	int unspared = module->is_stopped ?
			       0 :
			       bee_isolation_update(&module->isolation, &module->device,
						    now_ns(module), err);

	if (unspared < 0 || bee_device_status(&module->device, err, &module->status) < 0)
		return -1;
	if (status->unserved_cpus > earlier.unserved_cpus)
		bee_warn(
			"a CPU has come online that the module has no memory or counter for, and is not being recorded; lower --ring-size");
	if (status->hotplugs != earlier.hotplugs || status->unserved_cpus > earlier.unserved_cpus)
		bee_encode_unwatched(module->decoder.encoder, look->handled_ns,
				     unspared ? BEE_LOSS_ISOLATED : BEE_LOSS_ONLINE);
	if (status->hotplugs == earlier.hotplugs)
		return 0;
	look->new_cpus_since_ns = earlier.now_ns;
	return bee_device_map_rings(&module->device, err);
}

/* The time is taken first: whatever happened before it is then in the rings. */
static int find_records(struct bee_record_source *source, struct bee_look *look,
			struct bee_merge *merge, struct bee_error *err)
{
	struct module *module = BEE_CONTAINER_OF(source, struct module, live.source);

	if (update_status(module, look, err) < 0)
		return -1;
	look->now_ns = module->status.now_ns;
	look->complete_ns = BEE_MIN(look->complete_ns, look->now_ns - BEE_MARGIN_NS);
	for (size_t i = 0; i < module->device.nr_rings; i++) {
		struct bee_ring *ring = &module->device.rings[i];

		if (!ring->data)
			continue;
		if (!bee_ring_look(ring))
			look->complete_ns = 0;
		if (bee_ring_decoder_offer(&module->decoder, ring, err) < 0)
			return -1;
		bee_merge_add(merge, &ring->queue);
	}
	return 0;
}

static uint32_t sleeper_stack(struct bee_live_source *live, struct bee_thread *thread)
{
	struct module *module = module_of(live);

	return bee_sleeper_stack(module->decoder.encoder, &module->device, thread);
}

static int stop(struct bee_live_source *live, struct bee_error *err)
{
	struct module *module = module_of(live);

	module->is_stopped = true;
	return module->device.fd < 0 ? 0 : bee_device_stop(&module->device, err);
}

/*
 * Of what came after the end, only the losses may still belong to the capture. Gives how many
 * records, sent or lost, do not.
 */
static uint64_t pass_over_the_rest(struct module *module, struct bee_ring *ring, uint64_t end_ns)
{
	bool is_late[BEE_NR_CLASSES] = { 0 }; /* its gap opened after the end */
	struct bee_lost_record lost;
	uint64_t nr_late = 0;

	for (const struct bee_record *record; (record = bee_ring_peek(ring));
	     bee_ring_consume(ring, record)) {
		nr_late += bee_is_from_hook(record);
		if (record->type == BEE_RECORD_GAP && record->detail < BEE_NR_CLASSES)
			is_late[record->detail] = true;
		if (record->type != BEE_RECORD_LOST || record->size_bytes < sizeof(lost))
			continue;
		lost = *(const struct bee_lost_record *)record;
		lost.header.time_ns = end_ns;
		for (size_t i = 0; i < BEE_NR_CLASSES; i++) {
			if (is_late[i]) {
				nr_late += lost.counts[i];
				lost.counts[i] = 0;
			}
		}
		bee_decode_record(&module->decoder, ring->cpu, &lost.header);
	}
	return nr_late;
}

static void say_memo_counts(const char *half, const struct bee_memo_counts *counts, uint64_t more)
{
	bee_say("memo of %s stacks: %" PRIu64 " hits in %" PRIu64 "; %" PRIu64 " checked, %" PRIu64
		" differed",
		half, counts->hits + more, counts->stacks + more, counts->checked,
		counts->differed);
}

static struct bee_source_totals finish(struct bee_live_source *live, uint64_t end_ns)
{
	struct module *module = module_of(live);
	const struct bee_status *status = &module->status;
	struct bee_source_totals totals = {
		.produced = status->produced - module->decoder.encoder->nr_early,
		.overhead_ppm = (uint32_t)(1e6 * (double)status->hook_ns /
					   (double)(status->now_ns - module->hooked_ns)),
	};

	for (size_t i = 0; i < module->device.nr_rings; i++)
		if (module->device.rings[i].data)
			totals.produced -=
				pass_over_the_rest(module, &module->device.rings[i], end_ns);
	if (module->decoder.encoder->config->verifies_memos) {
		const struct bee_module_stacks *stacks = &module->decoder.stacks;

		say_memo_counts("user", &stacks->user_counts, stacks->nr_recent_hits);
		say_memo_counts("kernel", &stacks->kernel_counts, stacks->nr_recent_hits);
	}
	return totals;
}

static void close_device(struct bee_live_source *live)
{
	bee_device_close(&module_of(live)->device);
	live->source.fd = -1;
}

static void destroy(struct bee_live_source *live)
{
	struct module *module = module_of(live);

	bee_proc_set_id_finder((struct bee_id_finder){ 0 });
	bee_isolation_free(&module->isolation);
	bee_ring_decoder_free(&module->decoder);
	free(module);
}

int bee_module_open(struct bee_error *err, struct bee_live_source **out)
{
	static const struct bee_live_ops ops = {
		.set_up = set_up,
		.start = start,
		.sleeper_stack = sleeper_stack,
		.stop = stop,
		.finish = finish,
		.close = close_device,
		.destroy = destroy,
	};
	struct module *module = bee_new(struct module);

	if (bee_device_open(&module->device, err) < 0) {
		bee_device_close(&module->device);
		free(module);
		return -1;
	}
	module->live = (struct bee_live_source){
		.source = { .fd = module->device.fd, .look = find_records },
		.ops = &ops,
		.available = module->device.info.sources,
		.nr_cpus = module->device.info.nr_cpus,
		.spared = &module->isolation.spared,
	};
	*out = &module->live;
	return 0;
}
