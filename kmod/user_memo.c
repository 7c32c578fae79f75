// SPDX-License-Identifier: GPL-2.0-only
#include "user_memo.h"

#include <linux/log2.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "thread_stack.h"
#include "user_copy.h"
#include "compat/user_access.h"

#define REACH_BELOW_BYTES 128 /* the largest red zone */
#define RETIRED_BATCH 256

/* What probes read is never changed once it is in the table. */
struct bee_user_memo {
	struct bee_user_memo *next_retired;
	u64 pc, sp;
	u32 id;
	u8 abi;
	u16 nr_regs, nr_words;
	s32 low, high; /* the extent of the words, from the stack pointer */
	struct bee_memo_value values[];
};

static unsigned int nr_slots(const struct bee_session *session)
{
	return session->config.memo_sets * BEE_MEMO_WAYS;
}

static struct bee_user_memo __rcu **find_set(const struct bee_session *session, u64 pc, u64 sp)
{
	return session->user_memos +
	       bee_memo_set(pc, sp, session->config.memo_sets) * BEE_MEMO_WAYS;
}

int bee_user_memos_allocate(struct bee_session *session)
{
	if (!nr_slots(session))
		return 0;
	session->user_memos = vzalloc(nr_slots(session) * sizeof(*session->user_memos));
	return session->user_memos ? 0 : -ENOMEM;
}

/* As the slab allocator rounds it, at worst. */
static size_t memo_bytes(unsigned int nr_values)
{
	return roundup_pow_of_two(sizeof(struct bee_user_memo) +
				  nr_values * sizeof(struct bee_memo_value));
}

static void free_retired(struct bee_session *session, struct bee_user_memo *memo)
{
	while (memo) {
		struct bee_user_memo *next = memo->next_retired;

		session->charged_bytes -= memo_bytes(memo->nr_regs + memo->nr_words);
		kfree(memo);
		memo = next;
	}
}

/* Not kfree_rcu(), with which a caller could pile up memory faster than RCU gives it back. */
static void retire(struct bee_session *session, struct bee_user_memo *memo)
{
	struct bee_retired_memos *retired = &session->retired_memos;

	memo->next_retired = retired->newer;
	retired->newer = memo;
	if (++retired->nr_newer < RETIRED_BATCH)
		return;
	if (retired->older)
		cond_synchronize_rcu(retired->older_rcu_state);
	free_retired(session, retired->older);
	*retired = (struct bee_retired_memos){ .older = retired->newer,
					       .older_rcu_state = get_state_synchronize_rcu() };
}

void bee_user_memos_free(struct bee_session *session)
{
	unsigned int slot;

	for (slot = 0; session->user_memos && slot < nr_slots(session); slot++)
		kfree(rcu_dereference_protected(session->user_memos[slot], true));
	free_retired(session, session->retired_memos.newer);
	free_retired(session, session->retired_memos.older);
	vfree(session->user_memos);
	session->user_memos = NULL;
}

/* False if the memo is not valid. */
static bool measure_words(const struct bee_memo *memo, s32 *low, s32 *high)
{
	const struct bee_memo_value *value = memo->values;
	s32 bytes = bee_abi_word_bytes(memo->abi);

	if (memo->way >= BEE_MEMO_WAYS || memo->nr_regs > BEE_MEMO_MAX_REGS ||
	    memo->nr_words > BEE_MEMO_MAX_WORDS || memo->reserved)
		return false;
	for (; value < memo->values + memo->nr_regs; value++)
		if ((u32)value->place >= BEE_MAX_REGS)
			return false;
	*low = *high = 0;
	for (; value < memo->values + memo->nr_regs + memo->nr_words; value++) {
		if (value->place < -REACH_BELOW_BYTES || value->place > (s32)BEE_MAX_STACK_BYTES ||
		    !IS_ALIGNED(memo->sp + value->place, bytes))
			return false;
		*low = min(*low, value->place);
		*high = max(*high, value->place + bytes);
	}
	return true;
}

int bee_user_memo_add(struct bee_session *session, const struct bee_memo *memo)
{
	unsigned int nr_values = memo->nr_regs + memo->nr_words;
	struct bee_user_memo *added = NULL, *replaced, __rcu * *slot;
	s32 low, high;

	if (!session->user_memos || !measure_words(memo, &low, &high))
		return -EINVAL;
	if (memo->id) {
		added = kmalloc(memo_bytes(nr_values), GFP_KERNEL);
		if (!added || !bee_session_charge(session, memo_bytes(nr_values))) {
			kfree(added);
			return -ENOMEM;
		}
		added->pc = memo->pc;
		added->sp = memo->sp;
		added->id = memo->id;
		added->abi = memo->abi;
		added->nr_regs = memo->nr_regs;
		added->nr_words = memo->nr_words;
		added->low = low;
		added->high = high;
		memcpy(added->values, memo->values, nr_values * sizeof(*memo->values));
	}
	slot = find_set(session, memo->pc, memo->sp) + memo->way;
	replaced = rcu_dereference_protected(*slot, lockdep_is_held(&session->lock));
	/* It is whole before a probe can see it. Pairs with the dereference in bee_user_memo_find(). */
	rcu_assign_pointer(*slot, added);
	if (replaced)
		retire(session, replaced);
	return 0;
}

static bool regs_match(const struct bee_user_memo *memo, const struct bee_user_regs *user)
{
	const struct bee_memo_value *reg;

	for (reg = memo->values; reg < memo->values + memo->nr_regs; reg++)
		if (!(user->valid & BIT_ULL(reg->place)) || user->values[reg->place] != reg->value)
			return false;
	return true;
}

/* User access is opened once for all the words: that costs more than reading a word does. */
static bool words_match(const struct bee_user_memo *memo, const struct bee_user_regs *user,
			struct bee_thread_stack own)
{
	const struct bee_memo_value *word = memo->values + memo->nr_regs;
	const struct bee_memo_value *end = word + memo->nr_words;
	const char __user *sp = (const char __user *)user->sp;
	unsigned long start = user->sp + memo->low, end_address = user->sp + memo->high, wide;
	u32 narrow;

	/*
	 * The memo may be from another process, or from a stack that has since made way for other
	 * memory. And access_ok() is not enough: the interrupted code may have widened it.
	 */
	if (start > end_address || end_address > TASK_SIZE ||
	    !(bee_thread_stack_covers(own, start, end_address) ||
	      bee_stack_covers(user, start, end_address)) ||
	    !user_access_begin(sp + memo->low, memo->high - memo->low))
		return false;
	if (user->word_bytes == sizeof(wide)) {
		for (; word < end; word++) {
			unsafe_get_user(wide, (const unsigned long __user *)(sp + word->place),
					done);
			if (wide != word->value)
				break;
		}
	} else {
		for (; word < end; word++) {
			unsafe_get_user(narrow, (const u32 __user *)(sp + word->place), done);
			if (narrow != word->value)
				break;
		}
	}
done:
	user_access_end();
	return word == end;
}

u32 bee_user_memo_find(const struct bee_session *session, const struct bee_user_regs *user)
{
	u64 pc = instruction_pointer(task_pt_regs(current));
	struct bee_thread_stack own = bee_first_stack();
	struct bee_user_memo __rcu **set;
	unsigned int way;
	u32 id = 0;

	if (!session->user_memos)
		return 0;
	set = find_set(session, pc, user->sp);
	rcu_read_lock();
	pagefault_disable();
	for (way = 0; way < BEE_MEMO_WAYS && !id; way++) {
		const struct bee_user_memo *memo = rcu_dereference(set[way]);

		if (memo && memo->sp == user->sp && memo->pc == pc && memo->abi == user->abi &&
		    regs_match(memo, user) && words_match(memo, user, own))
			id = memo->id;
	}
	pagefault_enable();
	rcu_read_unlock();
	return id;
}
