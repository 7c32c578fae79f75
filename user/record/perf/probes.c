// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes the trace events of tracepoints, kprobes, uprobes and USDT probes. */
#include "record/perf/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/perf_event.h>
#include <sys/file.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/io.h"
#include "base/text.h"
#include "capture/event.h"
#include "base/clock.h"
#include "record/perf/perf_events.h"
#include "record/perf/probe_tracefs.h"
#include "record/perf/usdt.h"

#define MAX_WORDS 4
#define TRIES 200
#define TRY_EVERY_US 10000
#define SYMBOL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-+:"

enum kind { TRACEPOINT, KPROBE, UPROBE, USDT, NR_KINDS };

static const struct {
	const char *prefix, *form;
	size_t nr_words; /* after the first, which may hold colons itself */
} kinds[NR_KINDS] = {
	[TRACEPOINT] = { "tracepoint:", "tracepoint:SYSTEM:NAME", 1 },
	[KPROBE] = { "kprobe:", "kprobe:FUNCTION", 0 },
	[UPROBE] = { "uprobe:", "uprobe:FILE:FUNCTION", 1 },
	[USDT] = { "usdt:", "usdt:FILE:PROVIDER:NAME", 2 },
};

struct spec {
	enum kind kind;
	char *first; /* owns the words too */
	const char *words[MAX_WORDS];
};

/* With no prefix it is a tracepoint, as in perf. False if a part is missing. Free @first anyway. */
static bool split(const char *name, size_t more_words, struct spec *out)
{
	*out = (struct spec){ TRACEPOINT };
	for (enum kind kind = 0; kind < NR_KINDS; kind++) {
		if (!strncmp(name, kinds[kind].prefix, strlen(kinds[kind].prefix))) {
			out->kind = kind;
			name += strlen(kinds[kind].prefix);
			break;
		}
	}
	out->first = bee_strdup(name);
	for (size_t i = kinds[out->kind].nr_words + more_words; i--;) {
		char *colon = strrchr(out->first, ':');

		if (!colon || !colon[1])
			return false;
		*colon = 0;
		out->words[i] = colon + 1;
	}
	/* These go to tracefs as they are, where a space or a slash would mean something else. */
	if (out->kind <= KPROBE && name[strspn(name, SYMBOL_CHARACTERS)])
		return false;
	return *out->first && (out->kind != TRACEPOINT || !strchr(out->first, ':'));
}

/* "sched:sched_switch" is one, but "cycles:u" is an event with a modifier. */
bool bee_is_probe(const char *name)
{
	char *first = bee_memdup(name, strcspn(name, ":"));
	struct bee_perf_event event;
	struct bee_error ignored;
	bool is_probe = strchr(name, ':') && bee_perf_event_parse(first, &ignored, &event) < 0;

	free(first);
	return is_probe;
}

int bee_probe_parse(const char *name, struct bee_error *err, struct bee_perf_event *out)
{
	struct spec spec;
	bool is_whole = split(name, 0, &spec);

	free(spec.first);
	*out = (struct bee_perf_event){ PERF_TYPE_TRACEPOINT,
					spec.kind >= UPROBE ? BEE_EVENT_PER_TASK : 0, .period = 1 };
	/* It would pass for a tracepoint, which the kernel would then be blamed for lacking. */
	if (*name && !strncmp(name + 1, "retprobe:", strlen("retprobe:")))
		return bee_fail_usage(
			err,
			"beeread has no return probes; %cprobe:%s takes the same callers, at the entry",
			*name, strchr(name, ':') + 1);
	if (is_whole)
		return 0;
	return spec.kind != TRACEPOINT ?
		       bee_fail_usage(err, "give it as %s", kinds[spec.kind].form) :
		       bee_fail_usage(err, "give %s, %s, %s or %s", kinds[TRACEPOINT].form,
				      kinds[KPROBE].form, kinds[UPROBE].form, kinds[USDT].form);
}

/* The words are the provider, the two names and the argument's number. Gives that, or 0. */
static unsigned int split_pair(const char *pair, struct spec *out)
{
	const char *last = strrchr(pair, ':');
	bool has_number = last && last[1] && !last[1 + strspn(last + 1, "0123456789")];

	if (!split(pair, 1 + has_number, out) || out->kind != USDT)
		return 0;
	return has_number ? (unsigned int)BEE_MIN(strtoul(last + 1, NULL, 10), UINT16_MAX) : 1;
}

int bee_probe_check_pair(const char *pair, struct bee_error *err)
{
	struct spec spec;
	bool is_whole = split_pair(pair, &spec);

	free(spec.first);
	return is_whole ? 0 :
			  bee_fail_usage(err,
					 "give usdt:FILE:PROVIDER:BEGIN:END, and after that :N if "
					 "the id is not the first argument");
}

/* A bare name is sought where a shell would seek it, and then here. */
static int open_named(const char *name)
{
	const char *folders = strchr(name, '/') ? NULL : getenv("PATH");

	for (; folders && *folders; folders += strspn(folders, ":")) {
		int length = (int)strcspn(folders, ":");
		char *path = bee_format("%.*s/%s", length, folders, name);
		int fd = bee_open_regular(AT_FDCWD, path);

		free(path);
		if (fd >= 0)
			return fd;
		folders += length;
	}
	return bee_open_regular(AT_FDCWD, name);
}

/* Gives a descriptor of the file, or -1. */
static int read_sites(const char *name, struct bee_error *err, struct bee_probe_sites *out)
{
	int fd = open_named(name);
	struct bee_elf *elf;

	if (fd < 0)
		return bee_fail(err, errno,
				"cannot read %s: %s; give the path of a program or library", name,
				strerror(errno));
	if (bee_elf_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), name, err, &elf) < 0) {
		close(fd);
		return -1;
	}
	bee_probe_sites_read(elf, out);
	bee_elf_close(elf);
	return fd;
}

int bee_probes_list(const char *file, FILE *out, struct bee_error *err)
{
	const struct bee_probe_site *last = NULL;
	struct bee_probe_sites sites;
	int fd = read_sites(file, err, &sites);

	if (fd < 0)
		return -1;
	close(fd);
	bee_vec_for_each(site, &sites.all) {
		if (last && last->provider == site->provider && last->name == site->name)
			continue;
		last = site;
		fprintf(out, "%s%s:", kinds[site->provider ? USDT : UPROBE].prefix, file);
		if (site->provider) {
			bee_text_print(out, site->provider);
			fputc(':', out);
		}
		bee_text_print(out, site->name);
		fputc('\n', out);
	}
	if (!last)
		bee_say("%s has no USDT probes, and no symbols", file);
	bee_probe_sites_free(&sites);
	return fflush(out) ? bee_fail(err, errno, "cannot write the list: %s", strerror(errno)) : 0;
}

static int fail_to_make(struct bee_error *err, const char *name, bool is_kernel, int code)
{
	const char *remedy =
		is_kernel ? "check that /proc/kallsyms has the function; some cannot be probed" :
			    "a semaphore needs Linux 4.20, and a probe in several places 5.4";

	if (code == ENOTSUP)
		remedy = is_kernel ? "the kernel needs CONFIG_KPROBE_EVENTS" :
				     "the kernel needs CONFIG_UPROBE_EVENTS";
	else if (code == EPERM || code == EACCES)
		remedy = "that needs root, and a kernel that is not locked down";
	return bee_fail(err, code, "cannot set %s: %s; %s", name, strerror(code), remedy);
}

struct making {
	const struct bee_probes *probes;
	const char *name; /* as the user spelt it */
	char *event; /* "group/name" in tracefs */
	unsigned int argument, name_argument; /* to be fetched as the id and the name, or 0 */
	struct bee_error *err;
};

static int add_fetch(const struct making *making, const struct bee_probe_site *site,
		     unsigned int number, char *(*spell)(const char *, unsigned int),
		     const char *label, struct bee_buf *fetches)
{
	char *fetch = number ? spell(site->arguments, number) : NULL;

	if (number && !fetch)
		return bee_fail(making->err, EINVAL,
				"cannot read argument %u of %s, which has '%s'; choose another",
				number, site->name, site->arguments);
	bee_buf_add_text(fetches, fetch ? label : "");
	bee_buf_add_text(fetches, fetch ? fetch : "");
	free(fetch);
	return 0;
}

static int add_site(const struct making *making, int fd, const struct bee_probe_site *site)
{
	struct bee_buf fetches = { 0 };
	char semaphore[24] = "", *line;
	int code;

	if (add_fetch(making, site, making->argument, bee_usdt_argument, " id=", &fetches) < 0 ||
	    add_fetch(making, site, making->name_argument, bee_usdt_string, " name=", &fetches) <
		    0) {
		free(fetches.at);
		return -1;
	}
	if (site->semaphore_offset)
		snprintf(semaphore, sizeof(semaphore), "(0x%" PRIx64 ")", site->semaphore_offset);
	/* By descriptor, since a path may hold spaces, or have changed since we read it. */
	line = bee_format("p:%s /proc/self/fd/%d:0x%" PRIx64 "%s%s", making->event, fd,
			  site->offset, semaphore, bee_buf_text(&fetches));
	code = bee_tracefs_command(making->probes->tracefs, "uprobe_events", line);
	free(line);
	free(fetches.at);
	return code ? fail_to_make(making->err, making->name, false, code) : 0;
}

/* An older kernel takes such a probe, and never sets it. */
static int check_filesystem(int fd, const char *file, struct bee_error *err)
{
	struct statfs filesystem;
	struct utsname names;

	uname(&names);
	if (strverscmp(names.release, "3.16") < 0 && fstatfs(fd, &filesystem) == 0 &&
	    filesystem.f_type == TMPFS_MAGIC)
		return bee_fail(err, ENOTSUP,
				"this kernel cannot probe %s on tmpfs; run it from a disk", file);
	return 0;
}

/* @provider is NULL for a function. */
static int make_uprobe(const struct making *making, const char *file, const char *provider,
		       const char *name)
{
	struct bee_probe_sites sites;
	int fd = read_sites(file, making->err, &sites), result;
	bool is_found = false;

	if (fd < 0)
		return -1;
	result = check_filesystem(fd, file, making->err);
	bee_vec_for_each(site, &sites.all) {
		if (result < 0 || strcmp(site->name, name) != 0 || !provider != !site->provider ||
		    (provider && strcmp(site->provider, provider) != 0))
			continue;
		is_found = true;
		result = add_site(making, fd, site);
	}
	bee_probe_sites_free(&sites);
	close(fd);
	if (!is_found && result == 0)
		return bee_fail(making->err, ENOENT,
				"%s has no %s %s; see 'beeread --list-probes %s'", file,
				provider ? "probe" : "function", name, file);
	return result;
}

static int make_kprobe(const struct making *making, const char *function)
{
	char *line = bee_format("p:%s %s", making->event, function);
	int code = bee_tracefs_command(making->probes->tracefs, "kprobe_events", line);

	free(line);
	return code ? fail_to_make(making->err, making->name, true, code) : 0;
}

static uint32_t number_after(const char *text, const char *key)
{
	const char *at = text ? strstr(text, key) : NULL;

	return at ? (uint32_t)strtoul(at + strlen(key), NULL, 10) : 0;
}

static int find_event(const struct making *making, struct bee_named_event *sampler)
{
	struct bee_buf text = { 0 };
	const char *format =
		bee_tracefs_read(making->probes->tracefs, making->event, "format", &text);
	const char *field = format && making->argument ? strstr(format, " id;") : NULL;

	sampler->event.config = number_after(format, "\nID: ");
	sampler->request.id_offset = number_after(field, "offset:");
	sampler->request.id_bytes = BEE_MIN(number_after(field, "size:"), sizeof(uint64_t));
	if (format && making->name_argument)
		sampler->request.name_offset = number_after(strstr(format, " name;"), "offset:");
	free(text.at);
	if (sampler->event.config)
		return 0;
	return bee_fail(
		making->err, ENOENT,
		"this kernel has no %s; /sys/kernel/tracing/available_events lists its tracepoints",
		making->name);
}

static int make(const struct bee_probes *probes, struct bee_record_config *config, size_t index,
		struct bee_error *err)
{
	struct bee_named_event *sampler = &config->samplers[index];
	struct making making = { probes, sampler->name, .err = err };
	struct spec spec;
	int result = 0;

	if (sampler->request.is_marked)
		making.argument = split_pair(sampler->name, &spec);
	else
		split(sampler->name, 0, &spec);
	if (sampler->request.is_marked && sampler->request.phase == BEE_PHASE_BEGIN)
		making.name_argument = config->scopes.request_name;
	making.event = spec.kind == TRACEPOINT ? bee_format("%s/%s", spec.first, spec.words[0]) :
						 bee_format("%s/probe%zu", probes->group, index);
	if (spec.kind == KPROBE)
		result = make_kprobe(&making, spec.first);
	else if (spec.kind == UPROBE)
		result = make_uprobe(&making, spec.first, NULL, spec.words[0]);
	else if (spec.kind == USDT)
		result = make_uprobe(&making, spec.first, spec.words[0],
				     spec.words[sampler->request.phase == BEE_PHASE_END ? 2 : 1]);
	if (result == 0)
		result = find_event(&making, sampler);
	free(making.event);
	free(spec.first);
	return result;
}

static int add_request_samplers(struct bee_record_config *config, struct bee_error *err)
{
	static const enum bee_phase phases[] = { BEE_PHASE_BEGIN, BEE_PHASE_END };
	struct bee_scope_config *scopes = &config->scopes;
	struct spec spec;

	if (!(config->features & BEE_SOURCE_SAMPLES) ||
	    config->nr_samplers + BEE_ARRAY_LEN(phases) > BEE_MAX_SAMPLERS)
		return bee_fail_usage(err,
				      "--requests needs -S timer, and leaves room for %d -e events",
				      BEE_MAX_SAMPLERS - 2);
	split_pair(scopes->request_probes, &spec);
	snprintf(scopes->request_kind, sizeof(scopes->request_kind), "%s:%s", spec.words[0],
		 spec.words[1]);
	free(spec.first);
	for (size_t i = 0; i < BEE_ARRAY_LEN(phases); i++)
		config->samplers[config->nr_samplers++] = (struct bee_named_event){
			scopes->request_probes,
			{ PERF_TYPE_TRACEPOINT, BEE_EVENT_PER_TASK | BEE_EVENT_RAW_DATA,
			  .period = 1 },
			{ true, phases[i] },
		};
	return 0;
}

/* Not for ever: whoever holds the lock may have been stopped. */
static bool take_lock(int tracefs, int tries)
{
	while (flock(tracefs, LOCK_EX | LOCK_NB) < 0) {
		if (!--tries)
			return false;
		usleep(TRY_EVERY_US);
	}
	return true;
}

int bee_probes_open(struct bee_probes *probes, struct bee_record_config *config,
		    struct bee_error *err)
{
	bool has_probes = false;

	if (config->scopes.request_probes && add_request_samplers(config, err) < 0)
		return -1;
	for (size_t i = 0; i < config->nr_samplers; i++)
		has_probes |= bee_is_probe(config->samplers[i].name);
	probes->tracefs = bee_tracefs_open(has_probes);
	probes->is_open = probes->tracefs >= 0;
	if (!probes->is_open)
		return !has_probes ? 0 :
				     bee_fail(err, errno,
					      "cannot reach tracefs: %s; probes need root, and a "
					      "kernel with CONFIG_TRACING",
					      strerror(errno));
	/* The kernel refuses to remove a probe that a living reader uses. */
	if (take_lock(probes->tracefs, has_probes ? TRIES : 1))
		bee_tracefs_clear(probes->tracefs, BEE_PROBE_GROUP);
	if (!has_probes) {
		bee_probes_close(probes);
		return 0;
	}
	snprintf(probes->group, sizeof(probes->group), BEE_PROBE_GROUP "%016" PRIx64,
		 bee_clock_ns(CLOCK_REALTIME));
	for (size_t i = 0; i < config->nr_samplers; i++)
		if (bee_is_probe(config->samplers[i].name) && make(probes, config, i, err) < 0)
			return -1;
	return 0;
}

void bee_probes_in_use(struct bee_probes *probes)
{
	if (probes->is_open)
		flock(probes->tracefs, LOCK_UN);
}

void bee_probes_close(struct bee_probes *probes)
{
	int tries = TRIES;

	if (!probes->is_open)
		return;
	while (*probes->group && bee_tracefs_clear(probes->tracefs, probes->group) && --tries)
		usleep(TRY_EVERY_US);
	if (!tries)
		bee_warn("the probes of %s are still in use; the next recording removes them",
			 probes->group);
	close(probes->tracefs);
	probes->is_open = false;
}
