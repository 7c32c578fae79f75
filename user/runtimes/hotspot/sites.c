// SPDX-License-Identifier: GPL-2.0-or-later
/* Works out the frames at a place in compiled code, and keeps them, since samples keep returning. */
#include "runtimes/hotspot/jvm.h"

uint32_t bee_jvm_frame_id(struct bee_jvm *jvm, const struct bee_jvm_method *method, uint32_t line,
			  bool is_inlined)
{
	struct bee_jvm_frame frame = { 0 };

	if (method)
		frame = (struct bee_jvm_frame){ .function = method->function,
						.file = method->file,
						.line = line,
						.is_inlined = is_inlined };
	return bee_intern(&jvm->frames, &frame, sizeof(frame));
}

/* Code keeps its methods alive. So one is sure once it has been checked while the code was alive. */
struct bee_jvm_method *bee_jvm_method_in(struct bee_jvm *jvm, struct bee_blob *blob,
					 uint64_t address)
{
	struct bee_jvm_lifetimes *lifetimes = &jvm->lifetimes;
	struct bee_jvm_method *method = bee_jvm_method_at(jvm, address);

	if (!method)
		return NULL;
	if (method->lifetime.until_ns < blob->met_ns)
		bee_jvm_doubt(lifetimes, &method->lifetime);
	if (bee_jvm_had_begun(lifetimes, &method->lifetime))
		return method;
	bee_jvm_doubt(lifetimes, &blob->lifetime);
	return lifetimes->is_gone ? NULL : method;
}

static bool add_scope(struct bee_jvm *jvm, struct bee_blob *blob, const struct bee_jvm_scope *scope,
		      bool has_line, bool is_inlined)
{
	struct bee_jvm_method *method = bee_jvm_method_in(jvm, blob, scope->method);
	uint32_t line = method && has_line ? bee_jvm_line_at(method, scope->bci) : 0;

	if (line && scope->other_bci != scope->bci &&
	    bee_jvm_line_at(method, scope->other_bci) != line)
		line = 0;
	jvm->site.frames[jvm->site.nr_frames++] = bee_jvm_frame_id(jvm, method, line, is_inlined);
	return method && !method->lifetime.is_pending;
}

/* Into @jvm->site. Gives whether that may be kept. */
static bool read_site(struct bee_jvm *jvm, struct bee_blob *blob, uint32_t place,
		      bool is_interrupted)
{
	const struct bee_arch *arch = jvm->runtime.arch;
	struct bee_jvm_outlook outlook = { 0 };
	struct bee_jvm_scopes scopes;
	bool is_sure = true;

	if (is_interrupted)
		bee_jvm_look_ahead(jvm, arch, blob, place, &outlook);
	bee_jvm_scopes_at(jvm, arch, blob, place, is_interrupted ? &outlook : NULL, &scopes);
	jvm->site.pushed_bytes = outlook.pushed_bytes;
	jvm->site.is_described = bee_jvm_is_described(jvm, blob, place);
	jvm->site.nr_frames = 0;
	if (!scopes.len || !blob->method)
		return add_scope(jvm, blob, &(struct bee_jvm_scope){ .method = blob->method },
				 false, false);
	for (size_t i = 0; i < scopes.len; i++)
		is_sure &= add_scope(jvm, blob, &scopes.at[i], true, i + 1 < scopes.len);
	return is_sure;
}

static uint64_t key_of(const struct bee_blob *blob, uint32_t place, bool is_interrupted)
{
	return bee_pair(blob->serial << 1 | is_interrupted, place);
}

static const struct bee_jvm_site *find_site(const struct bee_jvm *jvm, uint64_t key)
{
	uint32_t id = (uint32_t)bee_map_get(&jvm->site_ids, key);

	return id ? (const void *)bee_intern_get(&jvm->sites, id) : NULL;
}

const struct bee_jvm_site *bee_jvm_site_at(struct bee_jvm *jvm, struct bee_blob *blob,
					   uint32_t place, bool is_interrupted)
{
	uint64_t key = key_of(blob, place, is_interrupted);
	const struct bee_jvm_site *known = find_site(jvm, key);

	if (known)
		return known;
	if (read_site(jvm, blob, place, is_interrupted)) {
		size_t size = offsetof(struct bee_jvm_site, frames) +
			      jvm->site.nr_frames * sizeof(*jvm->site.frames);

		bee_map_put(&jvm->site_ids, key, bee_intern(&jvm->sites, &jvm->site, size));
	}
	return &jvm->site;
}

bool bee_jvm_is_call(const struct bee_jvm *jvm, const struct bee_blob *blob, uint32_t place)
{
	const struct bee_jvm_site *known = find_site(jvm, key_of(blob, place, false));

	return known ? known->is_described : bee_jvm_is_described(jvm, blob, place);
}
