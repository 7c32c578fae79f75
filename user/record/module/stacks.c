// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes the module's stacks apart, and keeps the ids that its memos stand for. */
#include "record/module/stacks.h"

#include "unwind/arch.h"

/* Past this, the ids of known stacks are worked out afresh. */
#define MAX_KNOWN_STACKS 40000

void bee_module_stacks_free(struct bee_module_stacks *stacks)
{
	bee_vec_free(&stacks->record.pieces);
	bee_memos_free(&stacks->memos);
	bee_vec_for_each(memo, &stacks->kernel_memos)
		free(memo->frames);
	bee_vec_free(&stacks->kernel_memos);
	bee_map_free(&stacks->user_stacks);
	bee_map_free(&stacks->whole_stacks);
	bee_map_free(&stacks->spliced_stacks);
}

/* Tells what --stack-bytes would do, unless that only trades this cut for one at BEE_MAX_FRAMES. */
static void write_needed_bytes(const struct bee_module_stacks *stacks, uint64_t time_ns)
{
	const struct bee_unwound *unwound = stacks->encoder->stacks.unwound;
	const struct bee_user_state *user = &stacks->record.user;
	const struct bee_arch *arch = bee_arch_of_abi(user->abi);
	uint64_t needed = stacks->record.header->needed_kib * (uint64_t)BEE_KIB;
	uint64_t walked = arch ? unwound->missing_address - user->regs[arch->sp] : needed;

	if (walked < needed && unwound->nr_frames * needed < BEE_MAX_FRAMES * walked)
		bee_writer_event(stacks->encoder->writer,
				 &(struct bee_event){ .type = BEE_EVENT_DEEP_STACK,
						      .time_ns = time_ns,
						      .deep_stack.bytes = (uint32_t)needed });
}

/* Has the module copy, from now on, the stack that the last walk could not get to. */
static void ask_for_other_stacks(struct bee_stacks *frames, const struct bee_stack_owner *owner)
{
	const struct bee_unwound *unwound = frames->unwound;

	if (frames->runtime_frames.runtimes && unwound->nr_wanted_paths)
		bee_target_set_paths(
			bee_runtime_frames_target(&frames->runtime_frames, owner->process),
			unwound->wanted_paths, unwound->nr_wanted_paths, owner->time_ns);
}

static void splice(struct bee_module_stacks *stacks, const struct bee_stack_owner *owner,
		   const struct bee_user_state *copy, struct bee_unwind_trail *trail)
{
	bee_stacks_splice(&stacks->encoder->stacks, stacks->encoder->writer, owner->thread,
			  &(struct bee_splice_input){ .time_ns = owner->time_ns,
						      .copy = copy,
						      .trail = trail,
						      .words = stacks->record.words });
}

static uint32_t unwind_copy(struct bee_module_stacks *stacks, const struct bee_stack_owner *owner)
{
	struct bee_stacks *frames = &stacks->encoder->stacks;
	struct bee_writer *writer = stacks->encoder->writer;
	const struct bee_stack_record *record = &stacks->record;
	struct bee_unwind_trail trail;
	bool learns = owner->may_repeat &&
		      bee_memos_have_room(&stacks->memos, &record->user, owner->time_ns) &&
		      (!owner->is_preempted || bee_memos_see_again(&stacks->memos, &record->user));
	uint32_t deferred;

	bee_stacks_unwind(frames, owner->process, owner->time_ns, &record->user,
			  learns ? &trail : NULL);
	splice(stacks, owner, &record->user, learns ? &trail : NULL);
	if (frames->unwound->stop == BEE_STOP_STACK_SWITCH)
		ask_for_other_stacks(frames, owner);
	if (frames->unwound->stop == BEE_STOP_COPY_LIMIT)
		write_needed_bytes(stacks, owner->time_ns);
	deferred = bee_stacks_defer(frames, writer, owner->process, &record->user, &record->kernel);
	if (deferred)
		return deferred;
	if (learns && frames->unwound->stop == BEE_STOP_ROOT)
		bee_memos_learn(&stacks->memos, &record->user, &trail, owner->time_ns);
	return bee_stacks_write_user(frames, writer, &record->kernel);
}

static uint32_t unwind_memo(struct bee_module_stacks *stacks, const struct bee_stack_owner *owner,
			    const struct bee_stack *header)
{
	struct bee_stacks *frames = &stacks->encoder->stacks;
	struct bee_user_state user = { .address_mask = stacks->record.user.address_mask };
	struct bee_kernel_stack kernel =
		bee_kernel_stack_of(NULL, header->nr_kernel_frames, header->flags);

	if (!bee_memos_recall(&stacks->memos, header->user_memo, &user))
		return 0;
	bee_stacks_unwind(frames, owner->process, owner->time_ns, &user, NULL);
	/* Its files were searched for runtimes when the memo was made. */
	if (bee_target_has_runtime(owner->process->target))
		splice(stacks, owner, &user, NULL);
	/* One from before a runtime was found lacks the words that its decoder needs. */
	if (frames->unwound->stop != BEE_STOP_ROOT ||
	    (frames->splice && frames->splice->cut == user.when_missing))
		bee_memos_retire(&stacks->memos, header->user_memo, owner->time_ns);
	return bee_stacks_write_user(frames, stacks->encoder->writer, &kernel);
}

/* A hit says nothing of a runtime's frames. With the same words they are the same, for a while. */
static uint32_t recall_spliced(struct bee_module_stacks *stacks,
			       const struct bee_stack_owner *owner, const struct bee_stack *header)
{
	struct bee_stacks *frames = &stacks->encoder->stacks;
	const struct bee_walk_words *words = &stacks->record.words;
	const uint64_t facts[] = { bee_hash_bytes(words->at, words->size), header->flags,
				   bee_pair(owner->process->space.version, header->user_memo),
				   owner->thread->serial };
	uint64_t key = bee_hash_bytes(facts, sizeof(facts));
	uint32_t round = bee_runtimes_round(frames->runtime_frames.runtimes), stack;

	if (round != stacks->round)
		bee_map_free(&stacks->spliced_stacks);
	stacks->round = round;
	stack = (uint32_t)bee_map_get(&stacks->spliced_stacks, key);
	if (stack)
		return stack;
	stack = unwind_memo(stacks, owner, header);
	if (stack && frames->unwound->stop == BEE_STOP_ROOT && frames->splice &&
	    !frames->splice->nr_lacks)
		bee_map_put(&stacks->spliced_stacks, key, stack);
	return stack;
}

static inline uint32_t recall_user_half(struct bee_module_stacks *stacks,
					const struct bee_stack_owner *owner,
					const struct bee_stack *header)
{
	uint64_t key = bee_pair(owner->process->space.version, header->user_memo);
	bool is_plain = !(header->flags & BEE_STACK_KERNEL_CUT);
	uint32_t stack = is_plain ? (uint32_t)bee_map_get(&stacks->user_stacks, key) : 0;

	stacks->user_counts.hits++;
	bee_memos_touch(&stacks->memos, header->user_memo, owner->time_ns);
	if (BEE_UNLIKELY(owner->process->target) && bee_target_has_runtime(owner->process->target))
		return recall_spliced(stacks, owner, header);
	if (stack)
		return stack;
	stack = unwind_memo(stacks, owner, header);
	if (stack && is_plain && stacks->encoder->stacks.unwound->stop == BEE_STOP_ROOT)
		bee_map_put(&stacks->user_stacks, key, stack);
	return stack;
}

static inline struct bee_kernel_memo *kernel_memo_of(struct bee_module_stacks *stacks, uint32_t cpu,
						     const struct bee_stack *header)
{
	return bee_vec_slot(&stacks->kernel_memos,
			    (size_t)cpu * BEE_KERNEL_MEMOS + header->kernel_memo - 1);
}

static inline uint32_t add_kernel_memo(struct bee_module_stacks *stacks, uint32_t user_stack,
				       const struct bee_kernel_memo *memo)
{
	uint64_t key = bee_pair(user_stack, memo->serial);
	uint32_t stack = (uint32_t)bee_map_get(&stacks->whole_stacks, key);

	if (stack || !user_stack || !memo->serial)
		return stack;
	stack = bee_stacks_add_kernel(&stacks->encoder->stacks, stacks->encoder->writer, user_stack,
				      &(struct bee_kernel_stack){ .addresses = memo->frames,
								  .len = memo->nr_frames });
	bee_map_put(&stacks->whole_stacks, key, stack);
	return stack;
}

static void count_check(struct bee_memo_counts *counts, bool is_same)
{
	counts->checked++;
	counts->differed += !is_same;
}

static uint32_t add_kernel_half(struct bee_module_stacks *stacks, uint32_t cpu, uint32_t user_stack)
{
	const struct bee_stack *header = stacks->record.header;
	const struct bee_kernel_stack *kernel = &stacks->record.kernel;
	size_t size = kernel->len * sizeof(*kernel->addresses);

	if (!header->kernel_memo)
		return bee_stacks_add_kernel(&stacks->encoder->stacks, stacks->encoder->writer,
					     user_stack, kernel);

	struct bee_kernel_memo *memo = kernel_memo_of(stacks, cpu, header);

	if (header->flags & BEE_STACK_KERNEL_DEFINES) {
		free(memo->frames);
		*memo = (struct bee_kernel_memo){ .serial = ++stacks->last_kernel_serial,
						  .nr_frames = header->nr_kernel_frames,
						  .frames = bee_memdup(kernel->addresses, size) };
	} else {
		stacks->kernel_counts.hits++;
		if (size)
			count_check(&stacks->kernel_counts,
				    memo->nr_frames == kernel->len &&
					    memcmp(memo->frames, kernel->addresses, size) == 0);
	}
	return add_kernel_memo(stacks, user_stack, memo);
}

static bool lacked_bytes(enum bee_stop stop)
{
	return stop == BEE_STOP_UNREADABLE || stop == BEE_STOP_SHED ||
	       stop == BEE_STOP_COPY_LIMIT || stop == BEE_STOP_CONTEXT_LIMIT;
}

/* Whether the memo leads through every frame of the copy that has just been unwound. */
static bool memo_extends_copy(struct bee_module_stacks *stacks, const struct bee_stack_owner *owner)
{
	const struct bee_unwound *unwound = stacks->encoder->stacks.unwound;
	size_t nr_frames = unwound->nr_frames;
	struct bee_user_frame *frames = bee_memdup(unwound->frames, nr_frames * sizeof(*frames));
	bool extends = unwind_memo(stacks, owner, stacks->record.header) &&
		       unwound->nr_frames >= nr_frames;

	for (size_t i = 0; extends && i < nr_frames; i++)
		extends = frames[i].address == unwound->frames[i].address;
	free(frames);
	return extends;
}

/*
 * A copy can lack words that the memo has just matched: it is shortened when the ring fills, and
 * passes over a page that is on its way to swap. Such a copy can vouch only for the frames it has.
 */
static void check_user_memo(struct bee_module_stacks *stacks, const struct bee_stack_owner *owner,
			    uint32_t stack)
{
	bool is_same = stack == unwind_copy(stacks, owner);

	/* A walk's frames are none of the memo's business, and more of them may have names by now. */
	if (!is_same &&
	    (lacked_bytes(stacks->encoder->stacks.unwound->stop) || stacks->record.words.size))
		is_same = memo_extends_copy(stacks, owner);
	count_check(&stacks->user_counts, is_same);
}

static uint32_t write_parsed(struct bee_module_stacks *stacks, const struct bee_stack_owner *owner)
{
	const struct bee_stack *header = stacks->record.header;
	uint32_t stack = header->user_memo ? recall_user_half(stacks, owner, header) :
					     unwind_copy(stacks, owner);

	if (header->user_memo && header->nr_pieces)
		check_user_memo(stacks, owner, stack);
	return stack ? add_kernel_half(stacks, owner->cpu, stack) : 0;
}

uint32_t bee_module_stacks_write(struct bee_module_stacks *stacks,
				 const struct bee_stack_owner *owner, struct bee_cursor cur)
{
	const struct bee_stack *header = (const void *)cur.at;

	if (bee_cursor_left(&cur) < sizeof(*header))
		return 0;
	if (stacks->segment != stacks->encoder->segment ||
	    stacks->user_stacks.len + stacks->whole_stacks.len + stacks->spliced_stacks.len >
		    MAX_KNOWN_STACKS) {
		stacks->segment = stacks->encoder->segment;
		bee_map_free(&stacks->user_stacks);
		bee_map_free(&stacks->whole_stacks);
		bee_map_free(&stacks->spliced_stacks);
	}
	stacks->kernel_counts.stacks += owner->may_repeat;
	stacks->user_counts.stacks += owner->may_repeat && header->copy_end != BEE_COPY_NO_USER;
	/* Two ids, and nothing to take apart. */
	if (bee_cursor_left(&cur) == sizeof(*header) && header->user_memo && !header->flags &&
	    header->kernel_memo - 1U < BEE_KERNEL_MEMOS) {
		stacks->record.words.size = 0;
		stacks->kernel_counts.hits++;
		return add_kernel_memo(stacks, recall_user_half(stacks, owner, header),
				       kernel_memo_of(stacks, owner->cpu, header));
	}
	return bee_stack_record_parse(cur, &stacks->record) ? write_parsed(stacks, owner) : 0;
}

uint32_t bee_module_stacks_write_hit(struct bee_module_stacks *stacks,
				     const struct bee_origin *origin,
				     const struct bee_stack *header, struct bee_recent_hit *recent,
				     uint64_t kernel_key)
{
	const struct bee_stack_owner owner = bee_owner_at_switch(origin);
	uint64_t user_key = bee_pair(owner.process->space.version, header->user_memo);
	uint32_t stack =
		bee_module_stacks_write(stacks, &owner, bee_cursor(header, sizeof(*header)));
	uint64_t *used_ns = bee_memos_touch(&stacks->memos, header->user_memo, origin->time_ns);

	if (stack && (uint32_t)kernel_key && header->user_memo && used_ns &&
	    bee_map_get(&stacks->user_stacks, user_key))
		*recent = (struct bee_recent_hit){ .user_key = user_key,
						   .kernel_key = kernel_key,
						   .used_ns = used_ns,
						   .stack = stack };
	return stack;
}
