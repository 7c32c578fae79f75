# SPDX-License-Identifier: GPL-2.0-or-later
"""The SVG flamegraph, as a plain image and in a browser."""

import itertools
from xml.etree import ElementTree

import pytest
from selenium.webdriver import ActionChains, Keys

from harness.captures import Capture
from host.profiles import (
    AWKWARD_NAMES,
    add_samples,
    awkward_capture,
    before_and_after,
    run,
    server_capture,
)

pytestmark = pytest.mark.usefixtures("tools")

BOXES = """[...document.querySelectorAll("#boxes g")].map((box) => ({
    name: box.querySelector("title").textContent.split(" (")[0],
    width: box.querySelector("rect").getBoundingClientRect().width,
    isMatch: box.classList.contains("match"),
    rect: box.querySelector("rect"),
}))"""


def draw(beeread, capture):
    run(beeread, "-i", capture, "-o", capture.with_suffix(".svg"))
    return capture.with_suffix(".svg")


@pytest.fixture
def svg(beeread, tmp_path):
    return draw(beeread, server_capture(tmp_path / "x.bee"))


def static_boxes(svg):
    boxes = ElementTree.parse(svg).iterfind("{*}g[@id='boxes']/{*}g")
    return {box.findtext("{*}title"): box.find("{*}rect").attrib for box in boxes}


def boxes(browser):
    return {box["name"]: box for box in browser.evaluate(BOXES)}


def text_of(browser, selector):
    return browser.evaluate("document.querySelector(arguments[0]).textContent", selector)


def point_at(browser, element):
    return ActionChains(browser.driver, duration=0).move_to_element(element)


def press(browser, *keys):
    ActionChains(browser.driver).send_keys(*keys).perform()


def test_the_plain_image_has_every_box_in_its_place(svg):
    drawn = static_boxes(svg)
    whole = drawn["all (100 samples, 100.00%)"]
    read, kernel = drawn["read (20 samples, 20.00%)"], drawn["vfs_read (20 samples, 20.00%)"]
    width = float(whole["width"])
    assert float(read["width"]) == pytest.approx(0.2 * width)
    assert float(read["x"]) == pytest.approx(float(whole["x"]) + 0.8 * width)
    assert kernel["x"] == read["x"] and int(kernel["y"]) < int(read["y"]) < int(whole["y"])
    user_red, _, user_blue = bytes.fromhex(read["fill"][1:])
    kernel_red, _, kernel_blue = bytes.fromhex(kernel["fill"][1:])
    assert user_red > user_blue and kernel_red < kernel_blue
    assert "[truncated] (5 samples, 5.00%)" in drawn


def test_a_function_keeps_its_colour(beeread, svg, tmp_path):
    capture = Capture()
    capture.sample(0, capture.thread(1, "other"), capture.stack("start", "read"))
    other = static_boxes(draw(beeread, capture.save(tmp_path / "other.bee")))
    colour = static_boxes(svg)["read (20 samples, 20.00%)"]["fill"]
    assert other["read (1 sample, 100.00%)"]["fill"] == colour


@pytest.mark.firefox
def test_hover_zoom_and_reset(browser, svg):
    browser.open(svg)
    whole = boxes(browser)["all"]["width"]
    point_at(browser, boxes(browser)["serve"]["rect"]).perform()
    assert "serve (60 samples, 60.00%)" in text_of(browser, "#details")
    point_at(browser, boxes(browser)["serve"]["rect"]).click().perform()
    zoomed = boxes(browser)
    assert "logger" not in zoomed
    assert zoomed["serve"]["width"] == pytest.approx(whole, abs=1)
    assert zoomed["read"]["width"] == pytest.approx(whole / 3, abs=1)
    point_at(browser, browser.find("#reset")).click().perform()
    assert boxes(browser)["logger"]["width"] == pytest.approx(whole / 4, abs=1)
    assert browser.errors() == []
    assert browser.requests() == [svg.as_uri()]


@pytest.mark.parametrize(
    "query, names, share",
    [
        ("parse", {"parse"}, "40.00%"),
        ("read$|^form", {"read", "vfs_read", "format"}, "45.00%"),
        ("[truncated]", {"[truncated]"}, "5.00%"),
        ("[id", {"[idle]"}, "10.00%"),
    ],
)
def test_search_marks_matches_and_counts_each_sample_once(browser, svg, query, names, share):
    browser.open(svg)
    press(browser, "/", query)
    assert {name for name, box in boxes(browser).items() if box["isMatch"]} == names
    assert text_of(browser, "#matched") == f"Matched: {share}"
    press(browser, Keys.ESCAPE)
    assert not any(box["isMatch"] for box in boxes(browser).values())
    assert browser.errors() == []


def test_zooming_reveals_what_was_too_narrow(beeread, browser, tmp_path):
    capture = Capture()
    thread = capture.thread(1, "t")
    add_samples(capture, 10000, thread, capture.stack("big"))
    add_samples(capture, 200, thread, capture.stack("small"))
    add_samples(capture, 1, thread, capture.stack("small", *["step"] * 5, "speck"))
    browser.open(draw(beeread, capture.save(tmp_path / "x.bee")))
    assert "speck" not in boxes(browser)
    point_at(browser, boxes(browser)["small"]["rect"]).click().perform()
    point_at(browser, boxes(browser)["speck"]["rect"]).perform()
    assert "speck (1 sample, 0.01%)" in text_of(browser, "#details")


def test_a_tall_graph_opens_at_its_root_with_the_search_in_sight(beeread, browser, tmp_path):
    capture = Capture()
    capture.sample(0, capture.thread(1, "t"), capture.stack(*["again"] * 300))
    browser.open(draw(beeread, capture.save(tmp_path / "x.bee")))
    for element in boxes(browser)["all"]["rect"], browser.find("#search"):
        top = browser.evaluate("arguments[0].getBoundingClientRect().top", element)
        assert 0 <= top < browser.evaluate("innerHeight")


def test_only_the_plain_image_crops_a_thin_tower(beeread, browser, tmp_path):
    capture = Capture()
    thread = capture.thread(1, "t")
    add_samples(capture, 99, thread, capture.stack("wide"))
    add_samples(capture, 1, thread, capture.stack(*["again"] * 97, "top"))
    svg = draw(beeread, capture.save(tmp_path / "x.bee"))
    assert "60 rows higher" in ElementTree.parse(svg).findtext(".//*[@id='cropped']")
    browser.open(svg)
    assert browser.find_all("#cropped") == []
    top = "arguments[0].getBoundingClientRect().top + scrollY"
    assert browser.evaluate(top, boxes(browser)["top"]["rect"]) > 0


def test_awkward_names_stay_text(beeread, browser, tmp_path):
    svg = draw(beeread, awkward_capture(tmp_path / "x.bee"))
    assert {title.split(" (")[0] for title in static_boxes(svg)} > set(AWKWARD_NAMES.values())
    browser.open(svg)
    assert set(boxes(browser)) > set(AWKWARD_NAMES.values())
    assert len(browser.find_all("script")) == 1 and browser.find_all("#search")
    assert browser.errors() == []


def test_a_comparison_draws_growth_and_what_has_gone(beeread, browser, tmp_path):
    svg = tmp_path / "x.svg"
    run(beeread, *before_and_after(tmp_path), "-o", svg)
    drawn = static_boxes(svg)
    grew, gone = drawn["parse (100 samples, was 40 (+150.0%))"], drawn["old (gone, was 20 samples)"]
    assert float(grew["width"]) == pytest.approx(5 * float(gone["width"]), rel=0.001)
    assert (drawn["cache (10 samples, new)"]["fill"], gone["fill"]) == ("#f7c04a", "#63cfb0")
    browser.open(svg)
    assert boxes(browser)["old"]["rect"].get_attribute("fill") == "rgb(99,207,176)"
    press(browser, "/", "old")
    assert text_of(browser, "#matched") == "Matched: gone, was 20 samples"
    point_at(browser, boxes(browser)["old"]["rect"]).click().perform()
    point_at(browser, boxes(browser)["read"]["rect"]).perform()
    assert "read (gone, was 20 samples)" in text_of(browser, "#details")
    assert browser.errors() == []


@pytest.mark.long
@pytest.mark.parametrize("width", [390, 480, 720])
def test_nothing_overprints_in_a_narrow_window(browser, svg, width):
    browser.resize(width, 600)
    browser.open(svg)
    point_at(browser, boxes(browser)["serve"]["rect"]).click().perform()
    press(browser, "/", "parse")
    parts = "#heading, #totals, #controls > *, .note, #boxes, .key, #hint"
    every = "[...document.querySelectorAll(arguments[0])].map((one) => one.getBoundingClientRect())"
    places = browser.evaluate(f"{every}.map((place) => place.toJSON())", parts)
    assert all(place["left"] >= 0 and place["right"] <= width for place in places)
    for a, b in itertools.permutations(places, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        assert across < 1 or min(a["bottom"], b["bottom"]) - max(a["top"], b["top"]) < 1, (a, b)


def test_an_empty_profile_says_so(beeread, tmp_path):
    svg = draw(beeread, Capture().save(tmp_path / "x.bee"))
    assert "the profile is empty" in "".join(ElementTree.parse(svg).getroot().itertext())
