#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# usage: S05beeprof start|stop|restart|status
# Keeps a history under BusyBox's init. It is off until it is copied to /etc/init.d.

BEEREAD=@BINDIR@/beeread
HISTORY=/var/lib/beeprof
LOG=/var/log/beeprof.log
LOG_BYTES=65536
PIDFILE=/var/run/beeprof.pid
OPTIONS=
# As under systemd, beeread gets the file's variables, such as https_proxy.
set -a
# shellcheck source=/dev/null
[ ! -r /etc/default/beeprof ] || . /etc/default/beeprof
set +a

# After a power cut, the file may name a process that is something else by now.
is_running() {
	pid=$(cat "$PIDFILE" 2>/dev/null) && grep -qs -e --history "/proc/$pid/cmdline"
}

# A BusyBox may lack fractions of seconds.
nap() {
	sleep 0.1 2>/dev/null || sleep 1
}

# /var/log is often in memory. A full log becomes $LOG.1, and the one that was there goes.
# It ends with beeread, whose last words it must not miss.
keep_log() {
	trap '' HUP TERM
	exec >/dev/null 2>&1
	size=0
	while IFS= read -r line; do
		if [ $((size += ${#line} + 1)) -gt "$LOG_BYTES" ]; then
			mv -f "$LOG" "$LOG.1"
			size=$((${#line} + 1))
		fi
		printf '%s\n' "$line" >>"$LOG"
	done
}

launch() {
	set -f
	# shellcheck disable=SC2086
	setsid "$BEEREAD" --history "$HISTORY" $OPTIONS &
	echo "$!" >"$PIDFILE"
}

start() {
	if is_running; then
		echo "beeprof is running already"
		return 0
	fi
	# Without the module, beeread records through perf.
	modprobe -q beeprof 2>/dev/null
	mkdir -p "${HISTORY%/*}"
	: >"$LOG" || return
	launch </dev/null 2>&1 | keep_log &
	logger=$!
	# Long enough to hear of a mistake, but the boot is not held up for a slow start.
	tries=20
	until grep -q '^beeread: recording' "$LOG" || [ $((tries -= 1)) -lt 0 ]; do
		if ! kill -0 "$logger" 2>/dev/null; then
			cat "$LOG" >&2
			rm -f "$PIDFILE"
			return 1
		fi
		nap
	done
	echo "beeprof keeps a history in $HISTORY"
}

stop() {
	is_running && kill "$pid"
	tries=300
	while is_running; do
		if [ $((tries -= 1)) -lt 0 ]; then
			echo "beeprof has not stopped; see $LOG" >&2
			return 1
		fi
		nap
	done
	rm -f "$PIDFILE"
}

case $1 in
start) start ;;
stop) stop ;;
restart) stop && start ;;
status)
	if is_running; then
		echo "beeprof is running, as process $pid"
	else
		echo "beeprof is not running"
		exit 3
	fi
	;;
*)
	echo "usage: $0 start|stop|restart|status" >&2
	exit 2
	;;
esac
