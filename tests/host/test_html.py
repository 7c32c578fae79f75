# SPDX-License-Identifier: GPL-2.0-or-later
"""The HTML report, used in a browser with the mouse and the keyboard."""

import os
import subprocess

import pytest
from selenium.webdriver import ActionChains, Keys

from harness.captures import IDLE, MS, Capture, FileKind, Recorded, State, WaitKind
from host.profiles import (
    AWKWARD_NAMES,
    add_samples,
    awkward_capture,
    before_and_after,
    functions,
    run,
    server_capture,
    stats,
)

pytestmark = pytest.mark.usefixtures("tools")

ROW = 19
WAITS = Recorded.SAMPLES | Recorded.SCHED | Recorded.OFFCPU_STACKS | Recorded.WAKER_STACKS

# What sticks out of the window, or has too little room for its text.
MISFITS = """[...document.querySelectorAll(arguments[0])].filter((one) => {
    const { left, right, width } = one.getBoundingClientRect();
    return !width || left < 0 || right > innerWidth || one.scrollWidth > one.clientWidth + 1;
}).map((one) => one.id || one.textContent)"""


class Page:
    def __init__(self, beeread, browser, path):
        self.beeread, self.browser, self.path = beeread, browser, path

    def open(self, *arguments, fragment=""):
        run(self.beeread, *arguments, "-o", self.path)
        self.browser.open(self.path, fragment)
        return self

    def text(self, selector):
        return self.browser.find(selector).text

    def texts(self, selector):
        every = "[...document.querySelectorAll(arguments[0])].map((one) => one.innerText)"
        return [" ".join(text.split()) for text in self.browser.evaluate(every, selector)]

    def click(self, selector, text=""):
        next(one for one in self.browser.find_all(selector) if one.text.startswith(text)).click()

    def misfits(self, selector):
        assert self.browser.find_all(selector)
        return self.browser.evaluate(MISFITS, f"html, {selector}")

    def swatches(self, selector):
        found = self.browser.find_all(f"{selector} .swatch")
        return [one.value_of_css_property("background-color") for one in found]

    def back(self):
        address = self.browser.driver.current_url
        self.browser.driver.back()
        self.browser.wait_for(lambda: self.browser.driver.current_url != address)

    def drag(self, start, end, down=20):
        self.pointing("#activity", start, down).click_and_hold().perform()
        self.pointing("#activity", end, down).release().perform()

    def open_picker(self):
        self.click("#picked")
        self.browser.wait_for(lambda: self.texts("#threads label"))

    def press(self, *keys):
        ActionChains(self.browser.driver).send_keys(*keys).perform()

    def pointing(self, selector, across, down):
        """`across` is a share of the element's width, and `down` is in pixels."""
        box = self.browser.find(selector).rect
        actions = ActionChains(self.browser.driver, duration=0)
        x, y = box["x"] + across * box["width"], box["y"] + down
        actions.w3c_actions.pointer_action.move_to_location(int(x), int(y))
        return actions

    def tooltip(self, across, row):
        self.pointing("#flame", across, row * ROW + 8).perform()
        return self.texts("#tooltip")[0]

    def zoom(self, across, row):
        self.pointing("#flame", across, row * ROW + 8).click().perform()

    def colour(self, across, row):
        pixel = """((canvas) => [...canvas.getContext("2d").getImageData(
            arguments[0] * canvas.width, arguments[1], 1, 1).data]
        )(document.getElementById("flame"))"""
        return self.browser.evaluate(pixel, across, row * ROW + 2)[:3]


@pytest.fixture
def page(beeread, browser, tmp_path):
    yield Page(beeread, browser, tmp_path / "report.html")
    assert browser.errors() == []
    assert {url.split("#")[0] for url in browser.requests()} == {
        (tmp_path / "report.html").as_uri()
    }


@pytest.fixture
def server(page, tmp_path):
    """From the left: server 65 (parse 40, read 20, cut 5), logger 25, idle 10."""
    return page.open("-i", server_capture(tmp_path / "x.bee"))


@pytest.mark.firefox
def test_zoom_breadcrumb_and_back(server):
    assert "Total 40 samples, 40.00% Self 0 samples" in server.tooltip(0.2, 4)
    user, kernel = server.colour(0.55, 4), server.colour(0.55, 5)
    assert user[0] > user[2] and kernel[0] < kernel[2]
    server.zoom(0.3, 3)
    assert server.texts("#breadcrumb button") == ["all", "server", "main", "serve"]
    assert server.tooltip(0.65, 3).startswith("parse ")
    assert server.tooltip(0.68, 3).startswith("read ")
    server.click("#breadcrumb button", "server")
    assert server.texts("#breadcrumb button") == ["all", "server"]
    server.browser.driver.back()
    server.browser.wait_for(lambda: server.texts("#breadcrumb button")[-1] == "serve")


def test_the_inverted_graph_goes_from_leaves_to_callers(server):
    server.click("#tabs button", "Inverted")
    assert [server.tooltip(0.75, row).split()[0] for row in (1, 2, 3)] == [
        "vfs_read",
        "read",
        "serve",
    ]
    assert server.tooltip(0.2, 1).startswith("parse Total 40 samples")


def test_search_counts_each_sample_once(server):
    plain = server.colour(0.35, 4)
    server.press("/", "^parse|read$")
    assert server.texts("#matched") == ["Matched: 60.00% (60 samples)"]
    assert server.colour(0.35, 4) == server.colour(0.55, 5) != plain
    server.press(Keys.ENTER, "3")
    assert set(server.texts("#functions .name")) == {"parse", "read", "vfs_read"}
    server.press(Keys.ESCAPE)
    assert server.text("#matched") == "" and "main" in server.texts("#functions .name")


def test_dragging_over_the_strip_profiles_only_that_time(server):
    server.drag(0.1, 0.3)
    assert server.text("#summary") == "40 samples from 0 ns to 40.4 ms"
    assert "40 samples, 100.00%" in server.tooltip(0.9, 4)
    server.click("#all-time")
    assert server.text("#summary") == "100 samples in 101 ms"
    server.browser.find("#activity").send_keys(Keys.RIGHT, Keys.RIGHT, Keys.RIGHT)
    assert server.tooltip(0.5, 5).startswith("vfs_read Total 20 samples, 100.00%")


def test_picking_and_merging_threads(server):
    server.open_picker()
    server.click("#threads label", "server")
    assert server.text("#summary").startswith("35 samples")
    server.browser.find("#thread-filter").send_keys("100")
    server.click("#only-listed")
    assert server.text("#summary").startswith("65 samples")
    server.click("#all-threads")
    server.click("#merge")
    server.press(Keys.ESCAPE)
    assert server.tooltip(0.3, 1).startswith("main Total 85 samples")


def test_the_table_sorts_and_the_call_graph_walks_both_ways(server):
    server.press("3")
    assert server.texts("#functions tbody tr")[0] == "parse 40.0% 40 40.0% 40 program"
    server.click("#functions th button", "Total %")
    assert server.texts("#functions .name")[:2] == ["main", "serve"]
    server.click("#functions .name", "serve")
    assert server.texts("#callers .call") == ["main 60 · 100.0%"]
    assert server.texts("#callees .call") == ["parse 40 · 66.7%", "read 20 · 33.3%"]
    server.click("#callees .call", "parse")
    assert server.texts("#callers .name") == ["serve", "value"]
    server.click("#callers .call", "serve")
    server.press(Keys.ENTER)
    assert server.text("#chosen .name") == "main"


def test_the_keyboard_moves_zooms_and_opens_callers(server):
    server.press(Keys.DOWN, Keys.RIGHT, Keys.DOWN)
    assert server.text("#status") == "main: 25 samples"
    server.press(Keys.ENTER)
    assert server.texts("#breadcrumb button") == ["all", "logger", "main"]
    server.press(Keys.BACKSPACE)
    assert server.texts("#breadcrumb button") == ["all", "logger"]
    server.press("c")
    assert server.text("#chosen .name") == "logger"


def test_the_address_restores_everything(server):
    def seen():
        paper = server.browser.evaluate("getComputedStyle(document.body).backgroundColor")
        return paper, server.texts("#breadcrumb button, #matched, #summary")

    first = seen()
    server.browser.find("#activity").send_keys(Keys.RIGHT)
    server.zoom(0.3, 3)
    server.press("t", "/", "a&b=|value")
    changed = seen()
    assert changed[0] != first[0] and "Matched: 100.00% of the zoom (20 samples)" in changed[1]
    server.browser.driver.refresh()
    assert seen() == changed


def test_a_nonsense_address_shows_the_default(page, tmp_path):
    fragment = "#tab=x&view=y&flame=999.1&time=9.2&function=-1&sort=%&theme=1"
    page.open("-i", server_capture(tmp_path / "x.bee"), fragment=fragment)
    assert page.text("#summary") == "100 samples in 101 ms"


def test_views_lines_inlines_and_health(page, tmp_path):
    capture = Capture(recorded=Recorded.SAMPLES | Recorded.SCHED | Recorded.OFFCPU_STACKS)
    thread, file = capture.thread(1, "t"), capture.file("/opt/app")
    capture.running(0, thread)
    frame = capture.frame(file, 0, "outer", "inner", source="app.c", line=42)
    capture.sample(MS, thread, capture.stack(frame))
    capture.sample(MS, thread, capture.stack(frame, capture.frame(file, 0x99)))
    capture.switch(2 * MS, thread, IDLE, stack=capture.stack("nap"))
    capture.lost(3 * MS, 0, count=7, cpu=1)
    page.open("-i", capture.save(tmp_path / "x.bee", end=32 * MS))
    assert page.tooltip(0.5, 3).endswith("Source app.c:42 File /opt/app Kind user, inlined")
    page.click("#views button", "Off")
    assert page.tooltip(0.5, 2).startswith("nap Total 30.0 ms")
    page.click("#health")
    details = page.text("#details-pane")
    assert all(part in details for part in ("7 samples", "hive", "without symbols", "/opt/app"))


def test_a_comparison_shows_growth_and_what_has_gone(page, tmp_path):
    """From the left, by the greater weight: parse 100, same 40, old 20, cache 10."""
    page.open(*before_and_after(tmp_path))
    assert page.text("#summary") == "150 samples, was 100 (+50.0%)"
    assert page.tooltip(0.3, 2).startswith("parse Total 100 samples, was 40 (+150.0%)")
    assert page.tooltip(0.9, 2).startswith("old Total gone, was 20 samples")
    grew, same, gone = (page.colour(across, 2) for across in (0.3, 0.7, 0.9))
    assert grew[0] > grew[2] and same[0] == same[2] and gone[0] < gone[2]
    page.press("3")
    assert page.texts("#functions .name")[:3] == ["parse", "read", "cache"]
    assert page.texts("#functions td.status")[:3] == ["", "gone", "new"]
    page.click("#functions th button", "Self change")
    assert page.texts("#functions .name")[:2] == ["parse", "cache"]
    page.click("#functions th button", "Self change")
    assert page.texts("#functions .name")[0] == "read"
    assert len(set(page.swatches("#legend"))) == 5


def test_awkward_names_stay_text(page, tmp_path):
    page.open("-i", awkward_capture(tmp_path / "x.bee"), fragment="#tab=functions")
    assert set(page.texts("#functions .name")) == set(AWKWARD_NAMES.values())
    assert page.text("#title") == "CPU profile of <host>\\xff"
    page.press("4", "1")
    assert page.tooltip(0.05, 2).startswith("</script><script>alert(1)</script> Total")
    assert len(page.browser.find_all("script")) == 2


def test_an_empty_profile_opens_on_every_tab(page, tmp_path):
    page.open("-i", Capture().save(tmp_path / "x.bee"))
    page.press(Keys.DOWN, "2", "4", "3")
    assert page.text("#graph") == "No function is in this selection."


@pytest.mark.long
def test_showing_a_function_marks_it_and_no_other(server):
    server.press("3")
    server.click("#functions .name", "read")
    server.click("#chosen button", "Show in the flame graph")
    assert server.texts("#matched") == ["read: 20.00% (20 samples)"]
    marked, callee = server.colour(0.55, 4), server.colour(0.55, 5)
    server.press("/", "read")
    assert server.colour(0.55, 5) == marked != callee


def test_the_search_and_the_functions_follow_the_zoom(server):
    server.zoom(0.3, 3)
    server.press("/", "^read|format", Keys.ENTER)
    assert server.texts("#matched") == ["Matched: 33.33% of the zoom (20 samples)"]
    server.press(Keys.ESCAPE, "3")
    assert server.text("#zoomed") == "Only this zoom: 60 samples"
    assert server.texts("#functions tbody tr")[0] == "parse 66.7% 40 66.7% 40 program"
    assert "format" not in server.texts("#functions .name")
    server.press("2")
    server.zoom(0.75, 1)
    server.press("3")
    assert set(server.texts("#functions .name")) == {"vfs_read", "read", "serve", "main"}
    server.click("#breadcrumb button", "all")
    assert "format" in server.texts("#functions .name")


@pytest.mark.long
def test_the_picker_keeps_threads_that_are_quiet_in_the_chosen_time(page, tmp_path):
    capture = Capture()
    process = capture.process(1, "pool")
    for tid, name in enumerate(["boss", "worker", "worker", "worker"], 1):
        add_samples(capture, 25, capture.thread(tid, name, process), capture.stack("work"))
    page.open("-i", capture.save(tmp_path / "x.bee"), fragment="#time=0.2")
    page.open_picker()
    assert page.texts("#threads .thread label") == ["boss 1", "worker 2", "worker 3", "worker 4"]
    page.click("#threads .thread label", "boss")
    assert page.text("#picked") == "3 of 4 threads"
    page.click("#all-threads")
    page.browser.find("#thread-filter").send_keys("worker")
    page.click("#only-listed")
    page.press(Keys.ESCAPE, Keys.ESCAPE)
    assert page.text("#summary") == "75 samples in 101 ms in the chosen threads"


@pytest.mark.long
def test_back_undoes_one_gesture(server):
    server.zoom(0.3, 3)
    server.browser.find("#activity").send_keys(*[Keys.RIGHT] * 3)
    server.press("/", "read", Keys.ENTER, "t")
    for _ in "theme", "search":
        assert server.texts("#matched") != [""]
        server.back()
    server.browser.wait_for(lambda: not server.browser.find("#matched").is_displayed())
    assert " from " in server.text("#summary")
    server.back()
    server.browser.wait_for(lambda: server.text("#summary") == "100 samples in 101 ms")
    assert server.texts("#breadcrumb button")[-1] == "serve"


@pytest.mark.long
def test_arrows_stay_where_the_focus_is_and_the_status_follows(server):
    focused = "document.activeElement.id || document.activeElement.parentNode.innerText.trim()"
    server.open_picker()
    server.press(Keys.DOWN, Keys.DOWN, Keys.DOWN)
    assert server.browser.evaluate(focused) == "logger 200"
    server.press(Keys.ESCAPE)
    server.click("#tabs button", "Flame")
    server.press(Keys.DOWN, Keys.RIGHT)
    assert server.texts("#tabs :focus[aria-selected=true]") == ["Inverted"]
    server.press(Keys.LEFT)
    server.browser.find("#flame").send_keys(Keys.DOWN, Keys.DOWN, Keys.ENTER)
    assert server.browser.find("#flame").value_of_css_property("outline-style") == "solid"
    server.press(Keys.BACKSPACE)
    assert server.text("#status") == "server: 65 samples"
    server.press(Keys.ESCAPE)
    assert server.text("#status") == "all: 100 samples"


@pytest.mark.long
def test_a_drag_starts_anywhere_and_a_right_click_keeps_it(server):
    server.drag(0.1, 0.3)
    server.drag(0.98, 0.7, down=10)
    assert server.text("#summary") == "40 samples from 60.6 ms to 101 ms"
    server.browser.evaluate("addEventListener('contextmenu', (event) => event.preventDefault())")
    server.pointing("#activity", 0.5, 20).context_click().perform()
    assert server.text("#summary") == "40 samples from 60.6 ms to 101 ms"


@pytest.mark.long
def test_callers_of_one_name_have_their_files(page, tmp_path):
    capture = Capture()
    thread = capture.thread(1, "t")
    for count, path in (2, "/lib/a.so"), (1, "/lib/b.so"):
        stack = capture.stack(capture.frame(capture.file(path), 0, "init"), "grow")
        add_samples(capture, count, thread, stack)
    page.open("-i", capture.save(tmp_path / "x.bee"), fragment="#tab=functions")
    assert page.texts("#callers .call") == ["init a.so 2 · 66.7%", "init b.so 1 · 33.3%"]


def lines_capture(folder):
    """`work` takes 30 samples at line 2, and then 10 in the call at line 3."""
    source = folder / "work.c"
    source.write_bytes(b'\xef\xbb\xbfsecret();\r\n\tspin("</script>");\r\n\thelp();\r\n')
    os.utime(source, (0, 0))
    capture = Capture()
    thread, file = capture.thread(1, "t"), capture.file("/opt/app")
    spin, call = (
        capture.frame(file, line, "work", source=str(source), line=line) for line in (2, 3)
    )
    add_samples(capture, 30, thread, capture.stack(spin))
    add_samples(capture, 10, thread, capture.stack(call, "help"))
    return capture.save(folder / "x.bee")


def test_a_function_shows_its_hottest_lines_and_their_text_on_request(page, tmp_path):
    capture = lines_capture(tmp_path)
    page.open("-i", capture, fragment="#tab=functions")
    assert page.texts("#lines tbody tr") == ["2 75.0% 30 30", "3 25.0% 10 0"]
    assert "spin(" not in page.path.read_text()
    page.browser.reset()
    page.open("-i", capture, "--with-source", fragment="#tab=functions&time=1.2")
    assert page.texts("#lines tbody tr") == [
        '2 50.0% 10 10 spin("</script>");',
        "3 50.0% 10 0 help();",
    ]
    assert "secret" not in page.path.read_text() and not page.browser.find("#health").is_displayed()


def test_sources_that_changed_or_are_missing_get_a_note(beeread, tmp_path):
    capture, source, report = lines_capture(tmp_path), tmp_path / "work.c", tmp_path / "x.html"
    source.touch()
    run(beeread, "-i", capture, "--with-source", "-o", report)
    assert "work.c is newer than the recording" in report.read_text()
    source.unlink()
    os.mkfifo(source)
    run(beeread, "-i", capture, "--with-source", "-o", report, timeout=60)
    assert "no source file was found" in report.read_text()
    assert "add -o out.html" in run(beeread, "-i", capture, "--with-source", status=2).stderr


def lock_capture(path, name="api", bystander_sleeps=False):
    """From 1 s to 1.5 s, api (10) waits for a lock. Its holder, api (11), sleeps for 400 ms."""
    capture = Capture(recorded=WAITS, cpus=3)
    process = capture.process(10, "api")
    waiter, holder = (capture.thread(tid, name, process) for tid in (10, 11))
    libc = capture.file("/lib/libc.so.6")
    lock, sleep = capture.frame(libc, 1, "pthread_mutex_lock"), capture.frame(libc, 2, "fsync")
    bystander = capture.thread(20, "bystander")
    for cpu, thread in enumerate((waiter, holder, bystander)):
        capture.running(0, thread, cpu=cpu)
    if bystander_sleeps:
        capture.switch(MS, bystander, IDLE, stack=capture.stack("main", "pause"), cpu=2)
    stack = capture.stack("main", "handle_order", lock, "futex_wait_[k]", "schedule_[k]")
    capture.switch(1000 * MS, waiter, IDLE, stack=stack)
    stack = capture.stack("main", "write_batch", sleep, "io_schedule_[k]", "schedule_[k]")
    capture.switch(1050 * MS, holder, IDLE, State.UNINTERRUPTIBLE, stack=stack, cpu=1)
    capture.waking(1450 * MS, IDLE, holder, cpu=1, target_cpu=1, context=2)
    capture.switch(1450 * MS, IDLE, holder, cpu=1)
    capture.waking(1499 * MS, holder, waiter, cpu=1, stack=capture.stack("main", "write_batch"))
    capture.switch(1500 * MS, IDLE, waiter)
    return capture.save(path, end=2000 * MS - 200)


@pytest.mark.long
def test_the_strip_and_the_tables_count_from_the_captures_start(page, tmp_path):
    capture = lock_capture(tmp_path / "x.bee")
    page.open("-i", capture, "--off-cpu", "--replay-start=1s", "--tid=10", fragment="#time=0.10")
    assert page.text("#covers") == "Filtered by --tid 10, from 1 s to the end of the capture"
    assert page.text("#summary") == "204 ms from 1.00 s to 1.20 s"
    page.press("4")
    assert page.text("#summary").startswith("500 ms in 1.00 s (the details ignore the chosen time")
    assert any(row.startswith("api 10 1.00 ms 1.499 s") for row in page.texts("#details-pane tr"))


LABELS = """(() => {
    const labels = [];
    CanvasRenderingContext2D.prototype.fillText = function (text) {
        if (this.canvas.id === "activity") labels.push(text);
    };
    window.labels = labels;
})()"""


@pytest.mark.long
def test_a_historys_strip_has_local_times_also_as_the_clocks_change(
    page, tools, tmp_path, monkeypatch
):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    script = b"boot 1774745680\nplain 60\n"  # recorded from 2026-03-29 00:55 UTC
    subprocess.run([tools / "make_history", tmp_path / "h", "0", "0"], input=script, check=True)
    page.open("-i", tmp_path / "h", fragment="#time=6.36")
    assert page.text("#summary").endswith("from 2026-03-29 01:56:00 to 03:01:00")
    page.browser.evaluate(LABELS)
    page.click("#all-time")
    assert page.text("#summary") == "2,640 samples"
    labels = page.browser.evaluate("window.labels")
    assert {"01:55", "01:59", "03:01", "03:04"} <= set(labels)
    assert not any(label.startswith("02:") for label in labels)


def test_waits_count_for_the_programs_own_functions_and_wakers_have_ids(page, tmp_path):
    capture = lock_capture(tmp_path / "x.bee")
    page.open("-i", capture, "--off-cpu", fragment="#tab=functions")
    listed = list(functions(stats(page.beeread, "-i", capture, "--off-cpu")))
    assert (
        page.texts("#functions .name")[:3]
        == listed
        == ["handle_order", "write_batch", "[runnable]"]
    )
    page.click("#views button", "Waker")
    page.press("1", *[Keys.ESCAPE] * 2)
    page.browser.find("#flame").send_keys(*[Keys.DOWN] * 7)
    assert page.text("#status") == "[woken by api (11)]: 499 ms"


@pytest.mark.firefox
def test_it_opens_with_the_stall_and_a_click_narrows_the_graphs_to_it(page, tmp_path):
    page.open("-i", lock_capture(tmp_path / "x.bee"))
    [finding] = page.texts(".finding:not([hidden])")
    assert finding.startswith("api (10) stalled 500 ms")
    assert "held by api (11), which spent 400 ms in fsync, under write_batch" in finding
    page.click(".finding")
    assert page.texts("#lanes .clip") == ["api (10)", "api (11)"]
    _, holder = page.browser.find_all(".lane")
    parts = holder.find_elements("css selector", "span")
    assert [part.get_attribute("title").split()[0] for part in parts] == [
        "running",
        "blocked",
        "running",
    ]
    assert parts[1].rect["width"] == pytest.approx(0.8 * holder.rect["width"], abs=1)
    assert page.texts(".cause")[1].startswith("80.0% api (11) spent 400 ms in fsync")
    assert page.text("#title").startswith("Wall-clock")
    assert page.text("#summary") == "1.00 s from 1.00 s to 1.50 s in the chosen threads"
    assert page.tooltip(0.1, 3).startswith("handle_order Total 500 ms, 50.00%")
    page.click("#views button", "Off")
    assert page.text("#summary") == "900 ms from 990 ms to 1.52 s in the chosen threads"
    page.click("#views button", "Wall")
    page.press(Keys.ESCAPE)
    assert page.text("#summary") == "6.00 s in 2.00 s"
    page.press("f")
    assert not page.browser.find(".finding").is_displayed()


def test_the_picker_has_a_findings_exact_time_and_opens_in_sight(page, tmp_path):
    page.open("-i", lock_capture(tmp_path / "x.bee", bystander_sleeps=True))
    page.browser.resize(390, 500)
    page.click(".finding", "api (10)")
    page.open_picker()
    assert page.texts("#threads .share") == ["100.0%", "50.0%", "50.0%", "-"]
    bottom = "document.querySelector('.popover').getBoundingClientRect().bottom"
    assert page.browser.evaluate(f"{bottom} <= innerHeight + 1")


@pytest.mark.long
def test_a_timer_and_a_renamed_child_have_names(page, tmp_path):
    capture = Capture(recorded=WAITS)
    stack = capture.stack("main", "schedule_[k]")
    thread = capture.thread(10, "parent", capture.process(10, "parent"))
    capture.running(0, thread)
    capture.switch(MS, thread, IDLE, stack=stack, wait=capture.wait(WaitKind.TIMER, "nanosleep"))
    capture.switch(2 * MS, IDLE, thread)
    capture.update(3 * MS, thread, name="child")
    capture.switch(4 * MS, thread, IDLE, stack=stack, wait=capture.wait(WaitKind.MUTEX, "", "lock"))
    page.open("-i", capture.save(tmp_path / "x.bee", end=10 * MS))
    page.open_picker()
    assert page.texts("#threads label") == ["child 10"]
    page.press(Keys.ESCAPE, "4")
    assert {"lock", "timer"} <= set(page.texts("#details-pane td:first-child"))


@pytest.mark.long
def test_a_finding_keeps_its_time_in_a_narrowed_report(page, tmp_path):
    page.open("-i", lock_capture(tmp_path / "x.bee"), "--replay-start=905ms")
    page.click(".finding")
    assert page.text("#summary") == "1.00 s from 1.00 s to 1.50 s in the chosen threads"
    page.open_picker()
    page.click("#threads label", "bystander")
    assert page.text("#summary") == "1.58 s from 986 ms to 1.51 s"


def test_a_findings_names_stay_text(page, tmp_path):
    name = "<img src=x></script>"
    page.open("-i", lock_capture(tmp_path / "x.bee", name), fragment="#finding=0")
    assert page.texts("#lanes .clip")[0] == f"{name} (10)" and not page.browser.find_all("img")


@pytest.mark.long
def test_languages_and_throttled_time_have_colours_of_their_own(page, tmp_path):
    capture = Capture(recorded=sum(Recorded))
    worker = capture.thread(11, "worker", capture.process(10, "api", cgroup="/batch"))
    frames = [
        capture.frame(capture.file(name, FileKind.RUNTIME, language=language), 1, f"{name}_code")
        for language, name in enumerate(["python", "java", "js", "lua", "php", "ruby", "perl"], 1)
    ]
    stack = capture.stack("main", *frames)
    capture.running(0, worker)
    capture.add("request", 1 * MS, thread=worker, kind=0, id=7, name="order")
    capture.sample(10 * MS, worker, stack)
    capture.switch(20 * MS, worker, IDLE, State.RUNNABLE, stack=stack)
    capture.add("throttled", 90 * MS, thread=worker, cgroup="/batch", ago=70 * MS, duration=60 * MS)
    capture.switch(90 * MS, IDLE, worker)
    capture.add("request", 91 * MS, thread=worker, kind=2, id=7)
    page.open("-i", capture.save(tmp_path / "x.bee"), fragment="#finding=0")
    assert {"user", "Python", "Java", "Perl"} < set(page.texts("#legend > span"))
    assert page.tooltip(0.5, 3).endswith("Kind Python")
    assert page.texts("#finding .legend > span") == ["running", "throttled", "runnable"]
    assert len(set(page.swatches("#finding .legend"))) == 3


@pytest.mark.long
def test_tables_lead_with_names_and_drop_empty_columns(page, tmp_path):
    page.open("-i", lock_capture(tmp_path / "x.bee"), fragment="#tab=details")
    heads = page.texts("#details-pane thead")
    assert [head for head in heads if head.startswith(("TID", "PID")) or "Unknown" in head] == []
    page.browser.resize(1280, 800)
    assert page.misfits("#details-pane table") == []
    page.press("/", "bystander")
    assert {row.split()[0] for row in page.texts("#details-pane > :not([hidden]) tbody tr")} == {
        "bystander"
    }


@pytest.mark.firefox
@pytest.mark.long
def test_everything_fits_from_390_pixels_up(page, tmp_path):
    capture = lock_capture(tmp_path / "x.bee")
    page.open("-i", capture, "--off-cpu", fragment="#search=handle|write&time=45.80&finding=0")
    page.open_picker()
    for width in 390, 600, 720, 900, 1280:
        page.browser.resize(width, 800)
        page.press("1")
        assert (
            page.misfits(
                ":is(header, nav) > :not([hidden]), .popover, #flame, #legend, #lanes, .cause"
            )
            == []
        ), width
        page.press("3")
        assert page.misfits("#functions .name, #graph .name, #functions table") == [], width


def sleepers_capture(path, count):
    """Threads that start one by one, sleep for about 10 s, and run again."""
    capture = Capture(recorded=WAITS)
    process = capture.process(1, "pool")
    threads = [capture.thread(100_000 + n, f"worker-{n}", process) for n in range(count)]
    stack = capture.stack("start_thread", "work", "nanosleep", "do_nanosleep_[k]", "schedule_[k]")
    for start in 0, 10_000 * MS:
        for turn, thread in enumerate(threads):
            time = start + turn * 61_237 + 1
            capture.waking(time, IDLE, thread, context=2)
            capture.switch(time + 12_345, IDLE, thread)
            capture.switch(time + 45_678, thread, IDLE, stack=stack)
    return capture.save(path)


def test_sleeping_threads_take_little_room(beeread, tmp_path):
    report = tmp_path / "x.html"
    run(beeread, "-i", sleepers_capture(tmp_path / "x.bee", 5000), "-o", report)
    assert report.stat().st_size < 2_000_000
