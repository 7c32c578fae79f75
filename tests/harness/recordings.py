# SPDX-License-Identifier: GPL-2.0-or-later
"""Helps to make recordings in the guest, and to read what they leave."""

import collections
import subprocess

from harness.timelines import Description

EVERYTHING = "-S all -f ipi,wq,idle --pmu cs"

# Put this before a script. `start_recording ARGS` returns once beeread records, as $recorder.
BACKGROUND = """
start_recording() {
    local log=/run/recorder-$((++recordings)).log
    : > "$log"
    env --default-signal=INT beeread "$@" 2> "$log" &
    recorder=$! recorder_log=$log
    until grep -q '^beeread: recording' "$log"; do
        kill -0 $recorder || { cat "$log" >&2; return 1; }
        sleep 0.1
    done
}
wait_for() { until [ -s $1 ]; do kill -0 $recorder; sleep 0.1; done; }
end_recording() {
    local status=0
    kill -INT $recorder
    wait $recorder || status=$?
    cat "$recorder_log" >&2
    return $status
}
"""


class Stacks(collections.Counter):
    """Weights by stack. A stack is a tuple: the thread's name, then frames, outermost first."""

    @classmethod
    def read(cls, path):
        stacks = cls()
        for line in path.read_text().split("\n")[:-1]:
            if line.startswith("#"):
                continue
            frames, weight = line.rsplit(" ", 1)
            stacks[tuple(frames.split(";"))] += int(weight)
        return stacks

    def where(self, wanted):
        return Stacks({stack: weight for stack, weight in self.items() if wanted(stack)})

    def through(self, *names):
        """Those that have these frames, in this order."""

        def has_them(stack):
            frames = iter(stack)
            return all(name in frames for name in names)

        return self.where(has_them)

    def with_user_frames(self):
        return self.where(lambda s: any(not frame.endswith("_[k]") for frame in s[1:]))

    def threads(self):
        return {stack[0] for stack in self}


def describe(beeread, capture):
    done = subprocess.run([beeread, "-I", "-i", capture], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Description(done.stdout)
