// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/initial_state.h"

#include "analysis/timeline/gaps.h"

static void keep_latest(struct bee_initial_state *state, const struct bee_event *event,
			uint32_t kind, uint32_t cpu)
{
	uint64_t key = bee_pair(event->type << 8 | kind, cpu);
	size_t number = (size_t)bee_map_get(&state->setting_numbers, key);

	if (!number) {
		number = state->settings.len + 1;
		bee_map_put(&state->setting_numbers, key, number);
	}
	*bee_vec_slot(&state->settings, number - 1) = *event;
}

void bee_initial_state_add(struct bee_initial_state *state, const struct bee_event *event)
{
	bee_states_add(&state->states, event);
	bee_initial_scopes_add(&state->marks, state->capture, event);
	switch (event->type) {
	case BEE_EVENT_THREAD:
		*bee_vec_slot(&state->is_alive, event->thread_def.id) = true;
		break;
	case BEE_EVENT_EXIT:
		*bee_vec_slot(&state->is_alive, event->thread) = false;
		break;
	case BEE_EVENT_CPU:
		keep_latest(state, event, 0, event->cpu);
		break;
	case BEE_EVENT_IDLE:
	case BEE_EVENT_FREQUENCY:
		keep_latest(state, event, 0, event->power.target_cpu);
		break;
	case BEE_EVENT_LOST:
		keep_latest(state, event, event->lost.kind, event->cpu);
		break;
	default:
		break;
	}
}

static bool is_present(struct bee_initial_state *state, uint32_t thread)
{
	const struct bee_thread_status *status = bee_vec_slot(&state->states.threads, thread);

	return status->was_seen ? status->now.activity != BEE_ABSENT : state->is_alive.at[thread];
}

static void list_tasks(struct bee_initial_state *state, struct bee_event_list *out)
{
	const struct bee_capture *capture = state->capture;
	BEE_VEC(bool) is_listed = { 0 };

	for (uint32_t thread = 1; thread < state->is_alive.len; thread++) {
		struct bee_thread_info info = capture->threads.at[thread];

		if (!is_present(state, thread))
			continue;
		if (info.process && !*bee_vec_slot(&is_listed, info.process))
			bee_vec_push(out, (struct bee_event){
						  BEE_EVENT_PROCESS,
						  .process = { capture->processes.at[info.process],
							       info.process } });
		*bee_vec_slot(&is_listed, info.process) = true;
		bee_vec_push(out, (struct bee_event){ BEE_EVENT_THREAD,
						      .thread_def = { info, thread } });
	}
	bee_vec_free(&is_listed);
}

static void list_waiter(const struct bee_interval *now, uint64_t time_ns,
			struct bee_event_list *out)
{
	struct bee_event event = { BEE_EVENT_WAITING, now->cpu,
				   .waiting = { now->thread, now->state, now->stack,
						.wait = now->wait, .holder = now->holder } };

	if (now->activity == BEE_RUNNABLE)
		event.waiting.state = BEE_THREAD_RUNNABLE;
	else if (now->activity == BEE_PREEMPTED)
		event.waiting.state = BEE_THREAD_PREEMPTED;
	else if (now->activity != BEE_BLOCKED)
		return;
	event.waiting.waited_ns = time_ns - now->start_ns + now->earlier_ns;
	bee_vec_push(out, event);
}

static void list_span(const struct bee_timed_span *span, struct bee_event_list *out)
{
	if (span->is_open)
		bee_vec_push(out, (struct bee_event){
					  BEE_EVENT_SPAN_BEGIN, span->cpu, span->thread,
					  .span = { span->kind, span->number, span->name } });
}

static void list_states(const struct bee_states *states, uint64_t time_ns,
			struct bee_event_list *out)
{
	for (uint32_t cpu = 0; cpu < states->cpus.len; cpu++)
		if (states->cpus.at[cpu].is_known)
			bee_vec_push(out, (struct bee_event){ BEE_EVENT_RUNNING, cpu,
							      states->cpus.at[cpu].thread });
	bee_vec_for_each(status, &states->threads)
		list_waiter(&status->now, time_ns, out);
	bee_vec_for_each(span, &states->spans.work)
		list_span(span, out);
	bee_vec_for_each(stack, &states->spans.cpus)
		for (uint32_t depth = 0; depth < stack->len; depth++)
			list_span(&stack->at[depth], out);
}

void bee_initial_state_finish(struct bee_initial_state *state, uint64_t time_ns,
			      struct bee_event_list *out)
{
	list_tasks(state, out);
	bee_vec_for_each(setting, &state->settings) {
		setting->thread = 0;
		if (setting->type != BEE_EVENT_LOST || bee_loss_opens_gap(setting))
			bee_vec_push(out, *setting);
	}
	list_states(&state->states, time_ns, out);
	bee_initial_scopes_finish(&state->marks, out);
	bee_vec_for_each(event, out)
		event->time_ns = time_ns;
	bee_states_finish(&state->states, time_ns);
	bee_vec_free(&state->is_alive);
	bee_vec_free(&state->settings);
	bee_map_free(&state->setting_numbers);
}
