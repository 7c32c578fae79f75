# SPDX-License-Identifier: GPL-2.0-or-later
"""The importer, the browser and the layer check that the other tests rely on."""

from pathlib import Path

import pytest

from harness.perfetto import PerfettoError
from lib import layers

TRACE = '[{"name": "work", "ph": "X", "ts": 1, "dur": 2, "pid": 3, "tid": 4}]'


def test_perfetto_answers_with_typed_rows(perfetto, tmp_path):
    (tmp_path / "trace.json").write_text(TRACE)
    trace = perfetto.open(tmp_path / "trace.json")
    [row] = trace.query("select name, dur, -5 as low, 0.5, null, x'00ff' from slice")
    assert row == ("work", 2000, -5, 0.5, None, b"\0\xff")
    assert (row.name, row.low) == ("work", -5)
    assert trace.query("select * from slice where dur = 1") == []
    assert trace.problems() == {}
    with pytest.raises(PerfettoError, match="no such table"):
        trace.query("select * from nowhere")
    counting = "with recursive c(n) as (select 0 union all select n + 1 from c limit 120000)"
    assert trace.query(f"{counting} select n from c") == [(n,) for n in range(120000)]


def test_perfetto_refuses_what_is_not_a_trace(perfetto, tmp_path):
    (tmp_path / "noise").write_bytes(b"\xff" * 100)
    with pytest.raises(PerfettoError):
        perfetto.open(tmp_path / "noise")


@pytest.mark.firefox
def test_the_browser_tells_of_errors_and_requests(browser, tmp_path):
    page = tmp_path / "page.html"
    page.write_text('<p>hello</p><img src="absent.png"><script>undefinedName</script>')
    browser.open(page)
    assert browser.find("p").text == "hello"
    browser.wait_for(lambda: any("undefinedName" in error for error in browser.errors()))
    assert browser.requests() == [page.as_uri(), (tmp_path / "absent.png").as_uri()]


@pytest.mark.parametrize(
    "name, allowed",
    [
        ("base/vec.h", True),
        ("unwind/rules.h", True),
        ("rules.h", True),
        ("cli/options.h", False),
        ("symbols/table.h", False),
        ("../symbols/table.h", False),
    ],
)
def test_includes_may_only_point_down(name, allowed):
    assert bool(layers.violations(Path("user/unwind/walk.c"), f'#include "{name}"')) != allowed


@pytest.mark.parametrize(
    "file, name, allowed",
    [
        ("record/session.c", "record/module/device.h", True),
        ("record/module/device.c", "record/session.h", False),
        ("record/module/device.c", "record/perf/probes.h", False),
        ("export/graphs/svg.c", "export/style.h", True),
    ],
)
def test_folders_within_folders_have_layers_too(file, name, allowed):
    assert bool(layers.violations(Path("user", file), f'#include "{name}"')) != allowed
