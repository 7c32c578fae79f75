// SPDX-License-Identifier: GPL-2.0-or-later
/* Only named, never run. As in C++, nearly all of its DWARF is types. It can be linked many times. */
/* clang-format off */
#define MEMBERS(n) n##0, n##1, n##2, n##3, n##4, n##5, n##6, n##7, n##8, n##9
#define TYPE(n) struct n { \
	int MEMBERS(a), MEMBERS(b), MEMBERS(c), MEMBERS(d), MEMBERS(e), MEMBERS(f), MEMBERS(g); \
	int MEMBERS(h), MEMBERS(i), MEMBERS(j), MEMBERS(k), MEMBERS(l), MEMBERS(m), MEMBERS(o); \
	int MEMBERS(p), MEMBERS(q); };
#define TYPES_5(n) TYPE(n##0) TYPE(n##1) TYPE(n##2) TYPE(n##3) TYPE(n##4)
#define TYPES_25(n) TYPES_5(n##0) TYPES_5(n##1) TYPES_5(n##2) TYPES_5(n##3) TYPES_5(n##4)
#define TYPES_125(n) TYPES_25(n##0) TYPES_25(n##1) TYPES_25(n##2) TYPES_25(n##3) TYPES_25(n##4)

TYPES_125(a) TYPES_125(b) TYPES_125(c) TYPES_125(d) TYPES_125(e)

static inline __attribute__((always_inline)) void inner(void)
{
	__asm__ volatile("place: nop; nop");
}

static __attribute__((used)) void outer(void)
{
	inner();
}
/* clang-format on */
