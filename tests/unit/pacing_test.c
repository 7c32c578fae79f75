// SPDX-License-Identifier: GPL-2.0-or-later
/* Which of the samples of perf's clock are kept, and what they weigh. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "record/perf/pacing.h"

#define HZ 100
#define PERIOD_NS (BEE_NS_PER_S / HZ)
#define NR_PERIODS 20000
#define NR_PHASES 10

static void every_tenth_of_a_period_gets_its_share(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 8; seed++) {
		uint64_t by_phase[NR_PHASES] = { 0 }, total = 0;
		struct bee_pacing pacing;

		bee_pacing_init(&pacing, HZ, seed * 0x9e3779b97f4a7c15);

		uint64_t timer_ns = bee_pacing_draw_timer_ns(&pacing, seed % 2);

		for (uint64_t now_ns = timer_ns; now_ns < NR_PERIODS * PERIOD_NS;
		     now_ns += timer_ns) {
			uint64_t weight_ns = bee_pacing_weigh(&pacing, timer_ns);

			assert_true(weight_ns == 0 || weight_ns == PERIOD_NS);
			by_phase[now_ns % PERIOD_NS * NR_PHASES / PERIOD_NS] +=
				weight_ns / PERIOD_NS;
			total += weight_ns / PERIOD_NS;
		}
		assert_in_range(total, NR_PERIODS * 99 / 100, NR_PERIODS * 101 / 100);
		for (size_t phase = 0; phase < NR_PHASES; phase++)
			assert_in_range(by_phase[phase], total / NR_PHASES * 9 / 10,
					total / NR_PHASES * 11 / 10);
	}
}

static void a_late_sample_weighs_the_whole_delay(void **state)
{
	struct bee_pacing pacing;

	(void)state;
	bee_pacing_init(&pacing, HZ, 1);
	assert_in_range(bee_pacing_weigh(&pacing, 50 * PERIOD_NS), 45 * PERIOD_NS, 55 * PERIOD_NS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_tenth_of_a_period_gets_its_share),
		cmocka_unit_test(a_late_sample_weighs_the_whole_delay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
