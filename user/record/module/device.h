/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A session with the module, through /dev/beeprof. */
#ifndef BEE_RECORD_MODULE_DEVICE_H
#define BEE_RECORD_MODULE_DEVICE_H

#include "base/error.h"
#include "record/module/ring.h"
#include "record/module/sizing.h"

struct bee_device {
	int fd;
	struct bee_info info;
	struct bee_ring_control *controls;
	struct bee_ring *rings; /* by ring number */
	size_t nr_rings;
};

/* Without sysfs, the device node has to tell. */
bool bee_module_is_loaded(void);

/* After a failure, too, bee_device_close() is safe. */
int bee_device_open(struct bee_device *device, struct bee_error *err);
void bee_device_close(struct bee_device *device);

/* Makes and maps the rings. Stacks are taken of @follow_pid, or of everything if it is 0. */
int bee_device_set_up(struct bee_device *device, const struct bee_record_config *config,
		      const struct bee_sizing *sizing, uint32_t follow_pid, struct bee_error *err);
int bee_device_start(struct bee_device *device, const struct bee_record_config *config,
		     struct bee_error *err);
/* For a struct bee_file_finder. */
bool bee_device_open_file(const void *device, struct bee_open_file *file);
/* For a struct bee_symbol_finder. */
bool bee_device_symbol(const void *device, struct bee_kernel_symbol *symbol);
int bee_device_stop(struct bee_device *device, struct bee_error *err);
int bee_device_status(const struct bee_device *device, struct bee_error *err,
		      struct bee_status *out);
int bee_device_spare_cpus(const struct bee_device *device, const struct bee_cpu_set *set,
			  struct bee_error *err);
int bee_device_followed_cpus(const struct bee_device *device, struct bee_error *err,
			     struct bee_cpu_set *out);
/* These three give false if the module refuses, as it does for a thread that has gone. */
bool bee_device_add_memo(const struct bee_device *device, const struct bee_memo *memo);
bool bee_device_set_walks(const struct bee_device *device, const struct bee_walk_set *set);
bool bee_device_thread_regs(const void *device, uint32_t tid, struct bee_thread_regs *out);
bool bee_device_sleeper(const struct bee_device *device, uint32_t tid, uint64_t sp,
			struct bee_sleeper *out);
/* For a struct bee_id_finder. */
bool bee_device_inner_ids(const void *device, struct bee_inner_ids *ids);
/* Maps the rings of CPUs that have come online. */
int bee_device_map_rings(struct bee_device *device, struct bee_error *err);

#endif
