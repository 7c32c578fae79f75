// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * JavaScript on the V8 of Node 18, 20 and 22. Its frames are on the native stack, so it works with no
 * walks. With them, it also knows the functions that the collector has moved or freed since.
 */
#include "runtimes/v8/v8.h"

#include "runtimes/decoders.h"

static struct bee_v8 *v8_of(struct bee_runtime *runtime)
{
	return BEE_CONTAINER_OF(runtime, struct bee_v8, runtime);
}

static struct bee_runtime *create(struct bee_target *target, const struct bee_image *image)
{
	struct bee_v8 v8 = { .walker = { .walk = bee_v8_walk }, .target = target };

	if (!bee_v8_find_exports(&v8, image))
		return NULL;
	return &((struct bee_v8 *)bee_memdup(&v8, sizeof(v8)))->runtime;
}

static void destroy(struct bee_runtime *runtime)
{
	struct bee_v8 *v8 = v8_of(runtime);

	bee_vec_free(&v8->code);
	bee_map_free(&v8->code_by_pc);
	bee_map_free(&v8->owners);
	free(v8);
}

static enum bee_readiness prepare(struct bee_runtime *runtime, struct bee_target *target,
				  uint32_t tid)
{
	struct bee_v8 *v8 = v8_of(runtime);

	(void)tid;
	v8->target = target;

	enum bee_readiness readiness = bee_v8_read_layout(v8);

	if (readiness == BEE_RUNTIME_READY && bee_target_has_walks(target))
		bee_v8_set_walks(v8);
	return readiness;
}

static struct bee_walker *begin_walk(struct bee_runtime *runtime, struct bee_target *target,
				     uint64_t time_ns)
{
	struct bee_v8 *v8 = v8_of(runtime);

	v8->target = target;
	v8->time_ns = time_ns;
	v8->root_register = 0;
	return &v8->walker;
}

static void splice(struct bee_runtime *runtime, struct bee_runtime_stack *stack)
{
	v8_of(runtime)->target = stack->target;
	bee_v8_splice(v8_of(runtime), stack);
}

const struct bee_runtime_ops bee_v8_ops = {
	.language = BEE_LANGUAGE_JAVASCRIPT,
	.walks_any_code = true,
	.file_prefixes = (const char *const[]){ "node", "libnode.so", NULL },
	.create = create,
	.destroy = destroy,
	.prepare = prepare,
	.splice = splice,
	.begin_walk = begin_walk,
};
