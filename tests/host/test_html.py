# SPDX-License-Identifier: GPL-2.0-or-later
"""The HTML report, used in Chromium with the mouse and the keyboard."""

import pytest
from selenium.webdriver import ActionChains, Keys

from harness.captures import IDLE, MS, Capture, Recorded
from host.profiles import AWKWARD_NAMES, awkward_capture, before_and_after, run, server_capture

pytestmark = pytest.mark.usefixtures("tools")

ROW = 19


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
    server.pointing("#activity", 0.1, 20).click_and_hold().perform()
    server.pointing("#activity", 0.3, 20).release().perform()
    assert server.text("#summary") == "40 samples from 0 ns to 40.4 ms"
    assert "40 samples, 100.00%" in server.tooltip(0.9, 4)
    server.click("#all-time")
    assert server.text("#summary") == "100 samples in 101 ms"
    server.browser.find("#activity").send_keys(Keys.RIGHT, Keys.RIGHT, Keys.RIGHT)
    assert server.tooltip(0.5, 5).startswith("vfs_read Total 20 samples, 100.00%")


def test_picking_and_merging_threads(server):
    server.click("#picked")
    server.browser.wait_for(lambda: server.texts("#threads label"))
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
