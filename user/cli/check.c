// SPDX-License-Identifier: GPL-2.0-or-later
/* --check: what this machine can record, and the remedy for what it cannot. */
#include "cli/check.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "record/module/device.h"
#include "record/encode/machine.h"
#include "record/perf/access.h"
#include "record/perf/probe_tracefs.h"
#include "process/procfs.h"
#include "record/config/features.h"

#define TRACEPOINTS "needs tracepoints (CONFIG_FTRACE with CONFIG_ENABLE_DEFAULT_TRACERS)"

/* With no @remedy, the answer is yes. */
static bool report(const char *ability, const char *remedy)
{
	printf("%-4s %s%s%s\n", remedy ? "no" : "yes", ability, remedy ? ": " : "", remedy ?: "");
	return !remedy;
}

/* Gives 0 or an errno value. */
static int try_perf_event(uint32_t type, uint64_t config)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr), .type = type, .config = config, .disabled = 1
	};
	long fd = syscall(SYS_perf_event_open, &attr, -1, sched_getcpu(), -1, 0);

	if (fd < 0)
		return errno;
	close((int)fd);
	return 0;
}

static const char *perf_remedy(void)
{
	int code = try_perf_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	if (code == EACCES || code == EPERM)
		return "run as root, or 'sysctl kernel.perf_event_paranoid=0'; a container must also allow perf_event_open";
	return code ? "needs CONFIG_PERF_EVENTS" : NULL;
}

static const char *pmu_remedy(void)
{
	if (!try_perf_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES))
		return NULL;
	return perf_remedy() ?:
			       "the kernel found no PMU; give a virtual machine one, or on Arm, set CONFIG_HW_PERF_EVENTS and put it in the device tree";
}

static const char *kallsyms_remedy(void)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	char line[1024];
	bool has_address = false;

	if (!file)
		return "needs CONFIG_KALLSYMS";
	/* Hidden addresses read as 0, but so do a few real ones. */
	while (!has_address && fgets(line, sizeof(line), file))
		has_address = strtoull(line, NULL, 16) != 0;
	fclose(file);
	return has_address ? NULL : "run as root, with 'sysctl kernel.kptr_restrict=1' or less";
}

static const char *tracefs_remedy(const char *file, const char *if_absent)
{
	int root = bee_tracefs_open(true);
	bool is_there;

	if (root < 0)
		return errno == EPERM || errno == EACCES ? "run as root" : TRACEPOINTS;
	is_there = faccessat(root, file, F_OK, 0) == 0;
	close(root);
	return is_there ? NULL : if_absent;
}

static void report_features(uint32_t available)
{
#if defined(__riscv) || defined(__i386__)
	const char *unwinder = "needs CONFIG_FRAME_POINTER";
#elif defined(__mips__)
	const char *unwinder = "needs CONFIG_KALLSYMS";
#else
	const char *unwinder = "needs CONFIG_UNWINDER_ORC or CONFIG_FRAME_POINTER on x86-64, "
			       "CONFIG_STACKTRACE on arm64, CONFIG_ARM_UNWIND on 32-bit Arm";
#endif

	report("kernel stacks", available & BEE_SOURCE_KERNEL_STACKS ? NULL : unwinder);
	if (!bee_cpu_frequency_khz(0))
		available &= ~BEE_SOURCE_FREQUENCY;
	for (const struct bee_feature *info = bee_features; info->bit; info++) {
		char remedy[256];

		if (!info->word || info->bit == BEE_SOURCE_SAMPLES)
			continue;
		snprintf(remedy, sizeof(remedy), "needs %s", info->requirement);
		if (!(available & BEE_SOURCE_SCHED))
			report(info->title, TRACEPOINTS);
		else
			report(info->title, available & info->bit ? NULL : remedy);
	}
}

/* Only an old kernel gets these lines. */
static void report_limits(uint32_t limits)
{
	if (limits & BEE_LIMIT_WAKERS)
		report("wakers on a CPU with another cache",
		       "this kernel has no sched_waking; " BEE_SHOW_WAKERS);
	if (limits & BEE_LIMIT_REGISTERS)
		report("all registers",
		       "this kernel's interrupts do not save rbx or r12 to r15, and system calls are slower while stacks are taken; that ends with Linux 4.1");
}

static void report_clock_and_names(void)
{
	report("sampling between ticks",
	       bee_has_precise_timers() ? NULL : "needs CONFIG_HIGH_RES_TIMERS");
	report("kernel names", kallsyms_remedy());
}

static bool check_module(struct bee_error *err)
{
	struct bee_device device;
	bool is_open =
		report("stack samples", bee_device_open(&device, err) < 0 ? err->text : NULL);
	bool has_mappings =
		report("processes' mappings", bee_proc_check(err) < 0 ? err->text : perf_remedy());

	report_clock_and_names();
	if (is_open)
		report_features(device.info.sources);
	else
		puts("?    kernel stacks, scheduling and interrupts: only the module can tell");
	report_limits(device.info.limits);
	bee_device_close(&device);
	return is_open && has_mappings;
}

static bool check_perf(struct bee_error *err)
{
	struct bee_perf_access access;

	if (!report("stack samples", bee_perf_access_find(err, &access) < 0 ? err->text : NULL) ||
	    !report("processes' mappings", bee_proc_check(err) < 0 ? err->text : NULL))
		return false;
	report("other users' processes", access.sees_all ? NULL : "needs root");
	report_clock_and_names();
	report("kernel stacks", access.sees_kernel ? NULL : "needs root");
	for (const struct bee_feature *info = bee_features; info->bit; info++)
		if (info->word && info->bit != BEE_SOURCE_SAMPLES)
			report(info->title, access.available & info->bit ?
						    NULL :
						    bee_perf_access_remedy(&access, info->bit));
	report_limits(access.has_partial_regs ? BEE_LIMIT_REGISTERS : 0);
	return true;
}

int bee_check(enum bee_from from, struct bee_error *err)
{
	bool is_loaded = bee_module_is_loaded();
	bool uses_module = from ? from == BEE_FROM_MODULE : is_loaded;
	struct utsname system;

	uname(&system);
	printf("Linux %s on %s, through %s\n", system.release, system.machine,
	       uses_module ? "the module" : "perf");

	bool can_record = uses_module ? check_module(err) : check_perf(err);

	if (!uses_module && !is_loaded)
		report("the module",
		       "run 'modprobe beeprof' as root; it would add " BEE_MODULE_ADDS);
	report("hardware events", pmu_remedy());
	report("tracepoints as events", tracefs_remedy("events", TRACEPOINTS));
	report("kprobes",
	       tracefs_remedy("kprobe_events", "needs CONFIG_KPROBES and CONFIG_KPROBE_EVENTS"));
	report("uprobes and USDT", tracefs_remedy("uprobe_events", "needs CONFIG_UPROBE_EVENTS"));
	fflush(stdout);
	return can_record ? 0 :
			    bee_fail(err, ENOTSUP,
				     "nothing can be recorded yet; see the first 'no' above");
}
