# SPDX-License-Identifier: GPL-2.0-or-later
"""Reports of live recordings."""

import json


def test_a_recording_is_compared_with_the_capture_that_it_replaces(guest, workdir):
    done = guest.run(
        "beeread -d 300ms -o first.stats.json\n"
        "beeread -d 100ms --base beeprof.bee -o second.stats.json"
    )
    first, second = (
        json.loads((workdir / f"{n}.stats.json").read_text()) for n in ("first", "second")
    )
    assert second["base_total"] == first["total"] > 0
    assert "wrote second.stats.json, beeprof.bee" in done.stderr
