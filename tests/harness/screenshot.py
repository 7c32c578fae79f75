# SPDX-License-Identifier: GPL-2.0-or-later
"""Draws a trace with Perfetto's UI, or an SVG or HTML file with Chromium."""

import argparse
import contextlib
import sys
import time
from pathlib import Path

from harness.browser import Browser
from harness.perfetto import ui_folder

# The UI paints on a canvas, and gives no sign when it has finished.
PAINT_SECONDS = 3


def show_trace(browser, trace):
    """Leaves the browser on the trace's timeline, with every group of tracks open."""
    browser.driver.get(browser.serve(ui_folder()) + "/?testing=1")
    browser.wait_for(lambda: browser.find("input.trace_file")).send_keys(str(trace.resolve()))
    browser.wait_for(lambda: browser.find_all(".track-shell"), timeout=180)
    time.sleep(PAINT_SECONDS)
    browser.evaluate("""document.querySelector('button[title="Expand all"]')?.click()""")
    time.sleep(PAINT_SECONDS)


def main():
    parser = argparse.ArgumentParser(prog="screenshot", description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("png", type=Path)
    parser.add_argument("--size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"))
    args = parser.parse_args()
    is_page = args.file.suffix in (".svg", ".html")
    if not args.file.is_file():
        sys.exit(f"screenshot: there is no file {args.file}")
    if not is_page and not ui_folder():
        sys.exit("screenshot: Perfetto's UI comes through micromamba, which is not on the path")
    with contextlib.closing(Browser()) as browser:
        if args.size:
            browser.resize(*args.size)
        if is_page:
            browser.open(args.file)
        else:
            show_trace(browser, args.file)
        browser.screenshot(args.png)


if __name__ == "__main__":
    main()
