// SPDX-License-Identifier: GPL-2.0-or-later
/* The thread that reads the side-band's rings, and opens each new file at once. */
#include "record/perf/sideband.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/proxy.h"
#include "process/cpus.h"
#include "record/perf/perf_ring.h"
#include "runtimes/runtimes.h"

/* After each wakeup, so that a burst of mappings costs the machine few switches. */
#define NAP_US 1000

struct bee_sideband {
	struct bee_sideband_config config;
	pthread_mutex_t lock; /* for the sink and the rings */
	struct bee_sideband_sink sink;
	struct bee_perf_ring *rings;
	pthread_t thread;
	int stop_fd; /* -1 unless the thread runs */
	int runtime_fd;
};

static void drain(struct bee_sideband *sideband)
{
	bool is_complete = true;

	for (uint32_t cpu = 0; cpu < sideband->config.nr_cpus; cpu++)
		is_complete &= bee_perf_ring_drain(&sideband->rings[cpu], &sideband->sink);
	bee_fresh_files_tend(&sideband->sink.opener.fresh, sideband->config.files);
	bee_snapshot_newcomers(&sideband->sink);
	if (!is_complete)
		bee_snapshot_all(&sideband->sink, sideband->config.followed_pid, true);
}

/* An interpreter's stacks have none of its frames until the module has been given its walks. */
static void announce_runtimes(const struct bee_sideband *sideband, size_t first)
{
	const struct bee_sideband_events *events = &sideband->sink.events;

	for (size_t i = first; i < events->len; i++)
		if (events->at[i].type == BEE_SIDEBAND_MAP &&
		    bee_may_be_runtime(events->at[i].map.file->path))
			eventfd_write(sideband->runtime_fd, 1);
}

static void *watch(void *argument)
{
	struct bee_sideband *sideband = argument;
	uint32_t nr_cpus = sideband->config.nr_cpus;
	struct pollfd *fds = bee_alloc(nr_cpus + 1, sizeof(*fds));
	int limit_ms = -1;

	for (uint32_t cpu = 0; cpu < nr_cpus; cpu++) {
		const struct bee_perf_buffer *buffer = &sideband->rings[cpu].buffer;

		fds[cpu] =
			(struct pollfd){ .fd = buffer->base ? buffer->fd : -1, .events = POLLIN };
	}
	fds[nr_cpus] = (struct pollfd){ .fd = sideband->stop_fd, .events = POLLIN };
	while ((poll(fds, nr_cpus + 1, limit_ms) >= 0 || errno == EINTR) && !fds[nr_cpus].revents) {
		pthread_mutex_lock(&sideband->lock);

		size_t first = sideband->sink.events.len;

		drain(sideband);
		announce_runtimes(sideband, first);
		limit_ms = sideband->sink.newcomers.len ? 0 : -1;
		pthread_mutex_unlock(&sideband->lock);
		usleep(NAP_US);
	}
	free(fds);
	bee_proxy_disconnect();
	return NULL;
}

static int start_thread(struct bee_sideband *sideband, struct bee_error *err)
{
	sideband->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (sideband->stop_fd < 0)
		return bee_fail_thread(err, errno);
	if (bee_thread_start(watch, sideband, err, &sideband->thread) == 0)
		return 0;
	close(sideband->stop_fd);
	sideband->stop_fd = -1;
	return -1;
}

static void stop_watching(struct bee_sideband *sideband)
{
	if (sideband->stop_fd >= 0) {
		eventfd_write(sideband->stop_fd, 1);
		pthread_join(sideband->thread, NULL);
		close(sideband->stop_fd);
		sideband->stop_fd = -1;
	}
	for (uint32_t cpu = 0; cpu < sideband->config.nr_cpus; cpu++) {
		bee_perf_ring_drain(&sideband->rings[cpu], &sideband->sink);
		bee_perf_buffer_close(&sideband->rings[cpu].buffer);
	}
}

static int open_rings(struct bee_sideband *sideband, struct bee_error *err)
{
	const struct bee_sideband_config *config = &sideband->config;
	struct bee_cpu_set online = bee_online_cpus();
	struct bee_ids threads = { 0 };
	int result = 0;

	if (config->follows_only)
		bee_proc_list_family(config->followed_pid, &threads);
	for (uint32_t cpu = 0; cpu < config->nr_cpus && result == 0; cpu++) {
		if ((config->spared && bee_cpu_set_has(config->spared, cpu)) ||
		    (config->follows_only && !bee_cpu_set_has(&online, cpu)))
			continue;
		result = bee_perf_ring_open(&sideband->rings[cpu], cpu, config->ring_bytes,
					    config->follows_only ? &threads : NULL, err);
		sideband->rings[cpu].complete_until_ns = bee_sink_now_ns(&sideband->sink);
	}
	free(threads.at);
	return result;
}

/* Listen first and read /proc second, so that nothing falls between the two. */
static int start_watching(struct bee_sideband *sideband, bool is_after_loss, struct bee_error *err)
{
	if (open_rings(sideband, err) < 0)
		return -1;
	bee_snapshot_all(&sideband->sink, sideband->config.followed_pid,
			 is_after_loss || sideband->config.maps_all);
	return start_thread(sideband, err);
}

int bee_sideband_start(const struct bee_sideband_config *config, struct bee_error *err,
		       struct bee_sideband **out)
{
	struct bee_sideband *sideband = bee_new(struct bee_sideband);

	sideband->config = *config;
	sideband->runtime_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	sideband->stop_fd = -1;
	sideband->sink.opener.files = config->files;
	sideband->sink.clock_offset_ns = config->clock_offset_ns;
	sideband->sink.awaits_arguments = config->awaits_arguments;
	sideband->rings = bee_alloc(config->nr_cpus, sizeof(*sideband->rings));
	pthread_mutex_init(&sideband->lock, NULL);
	if (start_watching(sideband, false, err) < 0) {
		bee_sideband_stop(sideband);
		return -1;
	}
	*out = sideband;
	return 0;
}

void bee_sideband_stop(struct bee_sideband *sideband)
{
	if (!sideband)
		return;
	stop_watching(sideband);
	bee_sideband_events_free(&sideband->sink.events, sideband->config.files);
	bee_opener_free(&sideband->sink.opener);
	bee_map_free(&sideband->sink.newcomers);
	pthread_mutex_destroy(&sideband->lock);
	if (sideband->runtime_fd >= 0)
		close(sideband->runtime_fd);
	free(sideband->rings);
	free(sideband);
}

int bee_sideband_runtime_fd(const struct bee_sideband *sideband)
{
	return sideband->runtime_fd;
}

void bee_sideband_take(struct bee_sideband *sideband, struct bee_sideband_events *events)
{
	pthread_mutex_lock(&sideband->lock);
	drain(sideband);
	bee_vec_for_each(event, &sideband->sink.events)
		bee_vec_push(events, *event);
	bee_vec_free(&sideband->sink.events);
	pthread_mutex_unlock(&sideband->lock);
	bee_sideband_events_sort(events);
}

void bee_sideband_reread(struct bee_sideband *sideband, uint32_t pid, uint32_t tid)
{
	pthread_mutex_lock(&sideband->lock);
	/* First, so that a process that has just forked or run a new program is known as such. */
	drain(sideband);
	bee_snapshot_mappings(&sideband->sink, pid, tid);
	pthread_mutex_unlock(&sideband->lock);
}

int bee_sideband_reopen(struct bee_sideband *sideband, uint64_t since_ns, struct bee_error *err)
{
	stop_watching(sideband);
	/* It counts no record: the caller knows the cause, and reports it. */
	bee_sink_add(&sideband->sink,
		     (struct bee_sideband_event){ .type = BEE_SIDEBAND_LOSS, .time_ns = since_ns });
	return start_watching(sideband, true, err);
}
