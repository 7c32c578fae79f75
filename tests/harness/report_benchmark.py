# SPDX-License-Identifier: GPL-2.0-or-later
"""The measurements of scripts/benchmarks/reports."""

import contextlib
import random
import re
import statistics
import tempfile
from pathlib import Path

from harness.browser import Browser
from host.test_html import sleepers_capture
from lib import bench

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
FUNCTIONS = 5000
MADE_UP = "8 20 10000 4 64 10 5"  # as in the test that XPlane is streamed

# Reading a pixel makes the canvas finish its drawing.
DRAW = """document.getElementById("flame").getContext("2d").getImageData(0, 0, 1, 1).width"""
ZOOM = """((canvas, { left, top } = canvas.getBoundingClientRect()) => canvas.dispatchEvent(
    new MouseEvent("click", { clientX: left + 10, clientY: top + arguments[0] * 19 + 5 })
))(document.getElementById("flame"))"""


def write_stacks(path, count):
    """Distinct stacks in no order: each leaves an earlier one near its top, and goes on its way."""
    chance = random.Random(1)
    names = [f"module{n % 97}::function_{n}" for n in range(FUNCTIONS)]
    stacks, seen, total = [tuple(names[:12])], set(), 0
    with path.open("w") as out:
        while len(seen) < count:
            stack = chance.choice(stacks)[: -chance.randint(1, 4)][:36]
            stack += tuple(chance.choices(names, k=chance.randint(1, 5)))
            if stack not in seen:
                seen.add(stack)
                stacks.append(stack)
                weight = chance.randint(1, 9)
                total += weight
                out.write(f"{';'.join(stack)} {weight}\n")
    return total


def svg_row(folder):
    stacks, svg = folder / "million.folded", folder / "out.svg"
    total = write_stacks(stacks, 10**6)
    seconds = []
    for command in [bench.BEEREAD, "--format", "svg", "-i"], ["perl", FLAMEGRAPH]:
        seconds.append(bench.timed(*command, stacks, output=svg).seconds)
        drawn = re.search(r"all \(([\d,]+) samples", svg.read_text())[1]
        assert drawn == f"{total:,}", (command, drawn)
    ours, theirs = seconds
    peer, ratio = f"flamegraph.pl {theirs:.1f} s", f"{theirs / ours:.1f} times faster"
    bench.row("A million folded lines to SVG", f"{ours:.2f} s", peer, ratio, "10 times")


def page_ms(browser):
    """The CPU time that the page's thread has spent since the page began to load."""
    browser.evaluate(DRAW)
    metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return 1000 * next(one["value"] for one in metrics if one["name"] == "TaskDuration")


def html_rows(folder):
    stacks, html = folder / "large.folded", folder / "out.html"
    total = write_stacks(stacks, 10**5)
    bench.timed(bench.BEEREAD, "--format", "html", "-i", stacks, output=html)
    opens, zooms = [], []
    with contextlib.closing(Browser()) as browser:
        browser.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        for _ in range(5):
            browser.reset()
            browser.open(html)
            opens.append(page_ms(browser))
            assert browser.find("#summary").text == f"{total:,} samples"
            for row in 8, 4, 3:
                trail = browser.find("#breadcrumb").text
                before = page_ms(browser)
                browser.evaluate(ZOOM, row)
                zooms.append(page_ms(browser) - before)
                assert browser.find("#breadcrumb").text != trail
        assert browser.errors() == []
    work = "HTML report of 100,000 stacks"
    bench.row(f"{work}: opening", f"{statistics.median(opens):.0f} ms", aim="under 1 s")
    bench.row(f"{work}: zooming", f"{statistics.median(zooms):.0f} ms", aim="under 50 ms")


def size_rows(folder):
    capture, html, xplane = folder / "x.bee", folder / "x.html", folder / "x.xplane.pb"
    sleepers_capture(capture, 5000)
    peak = bench.timed(bench.BEEREAD, "-i", capture, "-o", html).peak_mb
    size = f"{html.stat().st_size / 1e6:.2f} MB, in {peak:.0f} MB of memory"
    bench.row("HTML report of 5,000 threads asleep for 10 s", size, aim="under 2 MB")
    bench.timed(bench.BEEREAD.with_name("tools") / "record_made_up", capture, *MADE_UP.split())
    peak = bench.timed(bench.BEEREAD, "-i", capture, "-o", xplane).peak_mb
    bench.row(f"XPlane of {xplane.stat().st_size / 1e6:.0f} MB", f"{peak:.0f} MB of memory")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        size_rows(Path(scratch))
        html_rows(Path(scratch))
        svg_row(Path(scratch))
