# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154
#
# Each storm runs for $seconds in a guest, and then prints its name and how many rounds it made.
# The caller sets $churn, $wild_stack and $known_stacks to programs, and $options for beeread.

rounds_of() {
	local end=$((SECONDS + seconds)) rounds=0
	while ((SECONDS < end || !rounds)); do
		"$1_round"
		((++rounds))
	done
	echo "$1 $rounds"
}

nap_up_to_ms() {
	local ms=$((RANDOM % $1))
	sleep "$((ms / 1000)).$(printf %03d $((ms % 1000)))"
}

hotplug_round() {
	local online=/sys/devices/system/cpu/cpu1/online
	echo 0 >$online
	nap_up_to_ms 600
	echo 1 >$online
	nap_up_to_ms 2500
}

# The signals come at any moment: in set-up, while recording, or in the tear-down after Ctrl-C.
readers_round() {
	local pid log=/run/brief-$BASHPID
	: >$log
	# shellcheck disable=SC2086
	env --default-signal=INT beeread -d 1h $options --ring-size 64K -o $log.bee 2>$log &
	pid=$!
	if ((RANDOM % 3)); then
		until [ -s $log ] && [[ $(<$log) == *'beeread: recording'* ]]; do
			kill -0 $pid || { cat $log >&2 && return 1; }
			sleep 0.2
		done
	fi
	nap_up_to_ms 1500
	((RANDOM % 3)) || kill -INT $pid
	((RANDOM % 2)) || { kill -STOP $pid && nap_up_to_ms 1500; } || true
	kill -KILL $pid || true
	wait $pid || true
} 2> >(grep -v -e Killed -e 'No such process' >&2)

# The walk meets threads, forks, deep stacks, and a process that is killed at any moment.
walks_round() {
	/usr/bin/python3 -S "$known_stacks" 0.1 forked threads deep evaluated chains >/dev/null &
	((RANDOM % 2)) || { nap_up_to_ms 9000 && kill -KILL $!; } || true
	wait $! || true
	nap_up_to_ms 3000
} 2> >(grep -v -e Killed -e 'No such process' >&2)

storm_walks() { rounds_of walks; }
storm_hotplug() { rounds_of hotplug; }
storm_tasks() { $churn tasks "$seconds"; }
storm_maps() { $churn maps "$seconds"; }
storm_readers() { rounds_of readers; }

# With the steady recording, this makes four.
storm_sessions() {
	local pids=() pid
	for _ in 1 2 3; do
		rounds_of readers >/run/sessions &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid"; done
	sed s/readers/sessions/ /run/sessions
}

storm_stacks() {
	local address
	if [ "$wild_stack" ]; then
		for address in 0 0x7fffffffeff9 0x8000000000000000 0xffffffff81000000; do
			timeout "$seconds" "$wild_stack" $address &
		done
	fi
	$churn stacks "$seconds"
	wait
}

# High watermarks keep the kernel reclaiming, with no risk of the OOM killer and its report.
storm_memory() {
	local factor=/proc/sys/vm/watermark_scale_factor old_factor used_kib swapped_kib=0
	[ -e /dev/ram0 ] || modprobe brd rd_nr=1 rd_size=65536
	mkswap /dev/ram0 32768 >/dev/null
	swapon /dev/ram0
	old_factor=$(<$factor)
	echo 1000 >$factor
	$churn memory "$seconds" &
	while kill -0 $! 2>/dev/null; do
		{ read -r _ && read -r _ _ _ used_kib _; } </proc/swaps
		((used_kib < swapped_kib)) || swapped_kib=$used_kib
		sleep 1
	done
	wait $!
	echo "$old_factor" >$factor
	swapoff /dev/ram0
	echo "swapped_kib $swapped_kib"
}
