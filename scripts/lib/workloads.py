# SPDX-License-Identifier: GPL-2.0-or-later
"""Shell commands that give Debian's own programs some work, for tests and benchmarks."""

from pathlib import Path

STOCK_PROGRAMS = {
    "python3": "/usr/bin/python3 -c 'import json, re\nfor i in range(400): "
    're.split("a+", json.dumps([[{"a": i}] for i in range(999)]))\'',
    "g++": "echo '#include <regex>\nbool f(char *s) { return std::regex_match(s, std::regex(s)); }'"
    " | timeout 60 g++ -std=c++17 -O2 -xc++ -S -o /dev/null - || test $? = 124",
    "xz": "head -c 3000000 /usr/bin/python3.11 | xz -6 -T1 > /dev/null",
    "node": "node --perf-basic-prof --no-logfile-per-isolate --logfile=/dev/null -e '"
    "function fib(n) { return n < 2 ? n : fib(n-1) + fib(n-2) }"
    "; for (const t = Date.now(); Date.now() - t < 15000;) JSON.stringify([fib(22)])'",
    "shell": "for i in $(seq 60); do ls -l /usr > /dev/null; done",
}


def apache_config(folder: Path, port: int) -> str:
    """One process with 16 threads serves the folder on the loopback address."""
    return f"""
ServerRoot {folder}
ServerName localhost
Listen 127.0.0.1:{port}
LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
User nobody
Group nogroup
PidFile apache.pid
ErrorLog apache.log
DocumentRoot {folder}
StartServers 1
ServerLimit 1
ThreadsPerChild 16
MaxRequestWorkers 16
MinSpareThreads 1
MaxKeepAliveRequests 0
"""
