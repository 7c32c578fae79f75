// SPDX-License-Identifier: GPL-2.0-or-later
/* Only named, never run. Functions with the same code, which a linker may fold, and true aliases. */
#define SEPARATE __attribute__((noinline, used))
#define ALIAS(name, ...) void name(void) __attribute__((__VA_ARGS__))

volatile int sink;

static inline __attribute__((always_inline)) void only_in_idle(void)
{
	sink = 1;
}

extern "C" {
SEPARATE void idle(void)
{
	only_in_idle();
}

SEPARATE void busy(void)
{
	sink = 1;
}

ALIAS(__hive_busy, alias("busy"));

SEPARATE void __hive_release(void)
{
	sink = 2;
}

ALIAS(release, alias("__hive_release"));
ALIAS(__release, alias("__hive_release"));
ALIAS(relinquish, weak, alias("__hive_release"));
}

template <int n> struct Cell {
	SEPARATE static void fill()
	{
		sink = 3;
	}
};

template struct Cell<1>;
template struct Cell<2>;

struct Comb {
	Comb();
};

/* A constructor has two symbols. */
Comb::Comb()
{
	sink = 4;
}

#define SAME(name)               \
	SEPARATE void name(void) \
	{                        \
		sink = 5;        \
	}

SAME(a)
SAME(b)
SAME(c)
SAME(d)

int main()
{
}
