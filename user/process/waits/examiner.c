// SPDX-License-Identifier: GPL-2.0-or-later
#include "process/waits/examiner.h"

#include "base/clock.h"
#include "base/proxy.h"
#include "base/thread.h"

static bool must_stop(const struct bee_examiner *examiner)
{
	return __atomic_load_n(&examiner->must_stop, __ATOMIC_RELAXED);
}

static void answer(struct bee_examiner *examiner)
{
	struct bee_questions *batch = &examiner->batch;

	bee_vec_for_each(question, &batch->sleepers) {
		if (!must_stop(examiner))
			batch->sleepers_cpu_ns += bee_examine_sleeper(&examiner->finder, question);
		question->answered_ns = bee_clock_ns(CLOCK_MONOTONIC) + examiner->clock_offset_ns;
	}
	batch->peers_cpu_ns = bee_examine_peers(batch->peers.at, batch->peers.len);
}

static void *work(void *argument)
{
	struct bee_examiner *examiner = argument;

	for (bool is_last = false; !is_last;) {
		sem_wait(&examiner->has_work);
		if (bee_examiner_is_busy(examiner)) {
			answer(examiner);
			/* The answers come first. Pairs with bee_examiner_is_busy(). */
			__atomic_store_n(&examiner->is_busy, false, __ATOMIC_RELEASE);
		} else {
			is_last = must_stop(examiner);
		}
	}
	bee_proxy_disconnect();
	return NULL;
}

int bee_examiner_start(struct bee_examiner *examiner, struct bee_error *err)
{
	sem_init(&examiner->has_work, 0, 0);
	if (bee_thread_start(work, examiner, err, &examiner->thread) < 0)
		return -1;
	examiner->is_running = true;
	return 0;
}

void bee_examiner_stop(struct bee_examiner *examiner)
{
	if (!examiner->is_running)
		return;
	__atomic_store_n(&examiner->must_stop, true, __ATOMIC_RELAXED);
	sem_post(&examiner->has_work);
	pthread_join(examiner->thread, NULL);
	sem_destroy(&examiner->has_work);
	examiner->is_running = false;
}

void bee_examiner_submit(struct bee_examiner *examiner)
{
	/* The questions come first. Pairs with bee_examiner_is_busy(). */
	__atomic_store_n(&examiner->is_busy, true, __ATOMIC_RELEASE);
	sem_post(&examiner->has_work);
}

bool bee_examiner_is_busy(const struct bee_examiner *examiner)
{
	return __atomic_load_n(&examiner->is_busy, __ATOMIC_ACQUIRE);
}

void bee_questions_free(struct bee_questions *questions)
{
	bee_vec_for_each(question, &questions->sleepers)
		free(question->path);
	bee_vec_for_each(question, &questions->peers) {
		free(question->link);
		free(question->name);
	}
	bee_vec_free(&questions->sleepers);
	bee_vec_free(&questions->peers);
	*questions = (struct bee_questions){ 0 };
}
