// SPDX-License-Identifier: MIT
/* Walks the calling thread's stack, and writes it with a heap sample as files and offsets. */
#include "scope/walk.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/map.h"

#define MAX_WALKERS 1024
#define MAX_OWN_FRAMES 32
/* The code at an entry point often has no tables, and soon makes the call that never returns. */
#define ENTRY_STUB_BYTES 96
#define COVERAGE_PROBES 32

bool bee_hides_own_frames;

/* The pool of walkers, each made on first use. In a forked child, other threads' stay taken. */
static struct slot {
	uint32_t is_taken;
	struct bee_walker *walker;
} slots[MAX_WALKERS];

/* A register of 0 is unknown. */
struct frame {
	uintptr_t regs[BEE_REG_OTHER + 1];
	bool is_caller; /* the pc is a return address */
};

static BEE_ALWAYS_INLINE void read_registers(uintptr_t *regs)
{
#if defined(__x86_64__)
#define READ "lea 0(%%rip), %%rax; mov %%rax, %0; mov %%rsp, %1; mov %%rbp, %2; mov %%rbx, %3"
#define SCRATCH "rax"
#elif defined(__i386__)
#define READ "call 1f; 1: pop %%eax; mov %%eax, %0; mov %%esp, %1; mov %%ebp, %2; mov %%ebx, %3"
#define SCRATCH "eax"
#elif defined(__aarch64__)
#define READ "adr x9, .; str x9, %0; mov x9, sp; str x9, %1; str x29, %2; str x19, %3"
#define SCRATCH "x9"
#elif defined(__arm__)
#define READ "mov r3, pc; str r3, %0; mov r3, sp; str r3, %1; str r11, %2; str r7, %3"
#define SCRATCH "r3"
#elif defined(__riscv) && __riscv_xlen == 64
#define READ "auipc t0, 0; sd t0, %0; sd sp, %1; sd s0, %2; sd s1, %3"
#define SCRATCH "t0"
#elif defined(__mips__) && _MIPS_SIM == _ABIO32
#define READ "bal 1f; 1: sw $31, %0; sw $29, %1; sw $30, %2; sw $16, %3"
#define SCRATCH "$31"
#endif
#ifdef READ
	__asm__ volatile(READ
			 : "=m"(regs[BEE_REG_PC]), "=m"(regs[BEE_REG_SP]),
			   "=m"(regs[BEE_REG_FRAME]), "=m"(regs[BEE_REG_BASE])
			 :
			 : SCRATCH);
#endif
}

/* Without the Thumb bit, or the signature of pointer authentication. */
static uintptr_t plain_address(uintptr_t address)
{
#if defined(__arm__)
	address &= ~(uintptr_t)1;
#elif defined(__aarch64__)
	/* XPACLRI, which older processors ignore. */
	__asm__("mov x30, %0; hint 7; mov %0, x30" : "+r"(address) : : "x30");
#endif
	return address;
}

/* Whether the file's compiler wrote tables. The C runtime brings a few, even where it did not. */
static bool has_tables(struct bee_walker *walker, const struct bee_segment *segment)
{
	uintptr_t step = (segment->end - segment->start) / COVERAGE_PROBES;
	size_t covered = 0;

	for (size_t i = 0; i < COVERAGE_PROBES; i++) {
		struct bee_frame_rule rule = { 0 };

		covered += bee_find_rule(walker, segment, segment->start + i * step, &rule) &&
			   !rule.is_root;
	}
	return covered >= COVERAGE_PROBES / 4;
}

static const struct bee_frame_rule *rule_at(struct bee_walker *walker,
					    const struct bee_segment *segment, uintptr_t address)
{
	uint64_t key = bee_hash_u64(address) ^ segment->key;
	size_t index = key % BEE_WALKER_RULES;
	struct bee_frame_rule *rule = &walker->rules[index].rule;

	if (walker->rules[index].key == key)
		return rule;
	*rule = (struct bee_frame_rule){ 0 };
	rule->is_found = bee_find_rule(walker, segment, address, rule);
	if (!rule->is_found && segment->entry)
		rule->is_root = address - plain_address(segment->entry) < ENTRY_STUB_BYTES;
	rule->is_amid_tables = !rule->is_found && !rule->is_root && has_tables(walker, segment);
	walker->rules[index].key = walker->is_refused ? 0 : key;
	return rule;
}

static uintptr_t recover(struct bee_walker *walker, const struct frame *callee,
			 const struct bee_recovery *how)
{
	uintptr_t base = callee->regs[how->base], value = base + (uintptr_t)how->offset;

	if (how->kind < BEE_IS_SUM || !base ||
	    (how->kind == BEE_IS_AT_SUM && !bee_peek_near(walker, value, &value, sizeof(value))))
		return 0;
	return value;
}

/* Moves @frame to its caller. False if the rule leads nowhere. */
static bool step_out(struct bee_walker *walker, const struct bee_frame_rule *rule,
		     struct frame *frame)
{
	struct frame callee = *frame;
	uintptr_t *regs = frame->regs;

	regs[BEE_REG_SP] = callee.regs[BEE_REG_CFA] =
		recover(walker, &callee, &rule->regs[BEE_REG_CFA]);
	/* A call has overwritten the link register. */
	if (callee.is_caller)
		regs[BEE_REG_LINK] = 0;
	for (size_t reg = 0; reg < BEE_NR_REGS; reg++)
		if (rule->regs[reg].kind != BEE_IS_SAME)
			regs[reg] = recover(walker, &callee, &rule->regs[reg]);
	if (rule->regs[BEE_REG_PC].kind == BEE_IS_SAME)
		regs[BEE_REG_PC] = regs[BEE_REG_LINK];
	regs[BEE_REG_PC] = plain_address(regs[BEE_REG_PC]);
	frame->is_caller = !rule->is_signal;
	return regs[BEE_REG_PC] && (regs[BEE_REG_SP] != callee.regs[BEE_REG_SP] ||
				    regs[BEE_REG_PC] != callee.regs[BEE_REG_PC]);
}

static bool is_hidden(const struct bee_segment *segment)
{
	uintptr_t own = (uintptr_t)bee_write_sample;

	return bee_hides_own_frames && own >= segment->start && own < segment->end;
}

/* musl is built without unwind tables, which no flag of the program's can change. */
static bool is_musl(const struct bee_segment *segment)
{
#ifdef __GLIBC__
	(void)segment;
	return false;
#else
	return (uintptr_t)getauxval >= segment->start && (uintptr_t)getauxval < segment->end;
#endif
}

/* Leaves out the frames before the one that returns to @first. */
static enum bee_shared_stop walk(struct bee_walker *walker, struct frame *frame, uintptr_t first,
				 size_t *count)
{
	bool has_begun = false;

	for (size_t nr_own = 0; *count < BEE_MAX_HEAP_FRAMES && nr_own < MAX_OWN_FRAMES;) {
		/* A call can be a function's last instruction. */
		uintptr_t pc = frame->regs[BEE_REG_PC], address = pc - frame->is_caller;
		const struct bee_segment *segment = bee_segment_of(walker, address);
		const struct bee_frame_rule *rule;

		if (!segment || !segment->file_index)
			return BEE_SHARED_NO_FILE;
		rule = rule_at(walker, segment, address);
		has_begun |= pc == first;
		/* A handler returns to the very start of the trampoline, which made no call. */
		if (has_begun && !is_hidden(segment))
			walker->numbers[BEE_HEAP_NUMBERS + (*count)++] =
				(uint64_t)segment->file_index << BEE_SHARED_FILE_SHIFT |
				((rule->is_signal ? pc : address) - segment->start +
				 segment->file_offset);
		else
			nr_own++;
		if (rule->is_root && *count)
			return BEE_SHARED_ROOT;
		if (!rule->is_found && is_musl(segment))
			return BEE_SHARED_MUSL;
		if (!rule->is_found)
			return rule->is_amid_tables ? BEE_SHARED_UNCOVERED : BEE_SHARED_NO_RULE;
		if (!step_out(walker, rule, frame))
			return BEE_SHARED_STUCK;
	}
	return BEE_SHARED_DEPTH;
}

/*
 * Takes the first free walker, so that only as many are made as threads have ever walked at once.
 */
struct bee_walker *bee_take_walker(void)
{
	for (struct slot *slot = slots; slot < slots + MAX_WALKERS; slot++) {
		struct bee_walker *walker;

		/* Pairs with the release in bee_return_walker(). */
		if (BEE_LOAD(slot->is_taken) ||
		    __atomic_exchange_n(&slot->is_taken, true, __ATOMIC_ACQUIRE))
			continue;
		walker = slot->walker ?:
					mmap(NULL, sizeof(*walker), PROT_READ | PROT_WRITE,
					     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (walker == MAP_FAILED) {
			BEE_RELEASE(slot->is_taken, false);
			break;
		}
		walker->is_taken = &slot->is_taken;
		walker->nr_walks++;
		bee_choose_peek(walker);
		walker->page_address = 1;
		walker->is_refused = false;
		return slot->walker = walker;
	}
	return NULL;
}

void bee_return_walker(struct bee_walker *walker)
{
	BEE_RELEASE(*walker->is_taken, false);
}

void bee_write_sample(uint64_t id, size_t bytes, uint64_t weight, const void *return_address)
{
	uintptr_t first = plain_address((uintptr_t)return_address);
	struct bee_walker *walker = bee_take_walker();
	struct frame frame = { 0 };
	size_t count = 0;

	if (!walker) {
		bee_count_loss(BEE_SHARED_SAMPLER_FULL);
		return;
	}
	read_registers(frame.regs);

	enum bee_shared_stop stop = walk(walker, &frame, first, &count);

	/* If even our own frames cannot be left, the allocation's caller is still known. */
	if (!count && stop != BEE_SHARED_NO_FILE) {
		frame = (struct frame){ .regs[BEE_REG_PC] = first, .is_caller = true };
		walk(walker, &frame, first, &count);
		stop = BEE_SHARED_NO_RULE;
	}
	walker->numbers[0] = id;
	walker->numbers[1] = bytes;
	walker->numbers[2] = weight;
	walker->numbers[3] = bee_pair(BEE_LOAD(bee_shared->lost_frees),
				      walker->is_refused ? BEE_SHARED_REFUSED : stop);
	bee_thread_write(&(struct bee_record_parts){ .kind = BEE_SHARED_ALLOC,
						     .numbers = walker->numbers,
						     .nr_numbers = BEE_HEAP_NUMBERS + count });
	bee_return_walker(walker);
}
