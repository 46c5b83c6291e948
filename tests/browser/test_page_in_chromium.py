"""The HTML report in headless Chromium. Needs selenium, and chromium and chromedriver on PATH."""

import io
import re

import pytest
from PIL import Image
from selenium.webdriver.common.by import By

from tests.browser.windows import resize
from tests.report.samples import (
    ODD_NAMES,
    svg_of,
    write_coco,
    write_flawed,
    write_pictures,
    write_second_model,
)

WIDTHS = (360, 390, 768, 1280)
PAGES = {
    "odd-names": {"names": ODD_NAMES},
    "one-class": {"names": ["cat"]},
    "80-classes": {"names": [f"class {k}" for k in range(80)]},
    "1200-classes": {"names": [f"class {k}" for k in range(1200)], "images": 1},
    "no-detections": {"names": ODD_NAMES, "detections": False},
    "no-ground-truth": {"names": ODD_NAMES, "truths": False},
}
# Draws an SVG into the page, as the browser lays it out, and lists the texts that leave it.
CUT_OFF = """
const svg = new DOMParser().parseFromString(arguments[0], "image/svg+xml").documentElement;
document.body.append(svg);
const frame = svg.getBoundingClientRect();
const cut = [...svg.querySelectorAll("text")].filter(text => {
  const box = text.getBoundingClientRect();
  return box.left < frame.left - 1 || box.right > frame.right + 1
    || box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
});
svg.remove();
return cut.map(text => text.textContent);
"""
# Lists the tables that would have to be scrolled sideways.
TOO_WIDE = """
return [...document.querySelectorAll(".scroll")]
  .filter(one => one.scrollWidth > one.clientWidth + 1).map(one => one.ariaLabel);
"""
BOXES = """
return [...document.querySelectorAll(arguments[0])].filter(one => one.checkVisibility())
  .map(one => ({...one.getBoundingClientRect().toJSON(), text: one.textContent}));
"""
TEXT_COLOURS = """
const styles = [...document.querySelectorAll("p, a, b, th, td, dd, pre, summary, figcaption")]
  .filter(one => !one.matches(".matrix td[style]"))
  .map(one => getComputedStyle(one)).map(style => `${style.color}|${style.backgroundColor}`);
return [...new Set(styles)];
"""


@pytest.fixture
def show(browser, cli, tmp_path):
    def write_and_open(*arguments):
        page = tmp_path / "report.html"
        run = cli("report", *arguments, "--resamples", 19, "-o", page)
        assert run.exit_code == 0, run.stderr
        assert page.stat().st_size < 5_000_000
        browser.get(page.as_uri())

    return write_and_open


def assert_reads_well(browser, plots=4):
    """Nothing is fetched, refused, broken, cut off, or wider than the window."""
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []
    cards = "[...document.querySelectorAll('details')]"
    browser.execute_script(
        f"[...{cards}.slice(0, 8), ...{cards}.slice(-2)].map(c => c.open = true)"
    )
    for width in WIDTHS:
        resize(browser, width)
        root = "document.documentElement"
        assert browser.execute_script(f"return {root}.scrollWidth - {root}.clientWidth") == 0
        if width >= 390:
            assert browser.execute_script(TOO_WIDE) == [], width
        sizes = browser.execute_script(
            "return [...document.images].map(i => [i.naturalWidth, i.offsetWidth, i.alt])"
        )
        assert len(sizes) >= plots
        assert all(natural > 0 and shown >= 300 and alt for natural, shown, alt in sizes)
    for source in sources(browser):
        assert browser.execute_script(CUT_OFF, svg_of(source).decode()) == []


def sources(browser):
    return browser.execute_script("return [...document.images].map(image => image.src)")


@pytest.mark.parametrize("name", PAGES)
def test_the_page_reads_well_from_a_phone_to_a_desktop(browser, show, tmp_path, name):
    show(*write_coco(tmp_path, **PAGES[name]))
    assert_reads_well(browser)
    assert len(browser.find_elements(By.CSS_SELECTOR, "#classes bdi")) == len(PAGES[name]["names"])


def test_the_browser_shows_markup_dollars_and_chinese_as_they_were_written(browser, show, tmp_path):
    show(*write_coco(tmp_path, ODD_NAMES))
    cells = browser.find_elements(By.CSS_SELECTOR, "#classes tbody th")
    assert tuple(cell.text for cell in cells) == ODD_NAMES  # their APs are equal
    assert browser.find_elements(By.CSS_SELECTOR, "script, #injected") == []
    assert browser.title == "Detection report: AP 0.4545 under coco"
    labels = browser.execute_script(BOXES, ".matrix tbody th")
    assert tuple(label["text"] for label in labels) == (*ODD_NAMES, "background")


def test_on_a_phone_the_confusion_matrix_and_each_costliest_error_are_in_view(
    browser, show, tmp_path
):
    show(*write_coco(tmp_path, [f"the long name of class {k}" for k in range(30)]))
    resize(browser, 390)
    labels, cells, errors = (
        browser.execute_script(BOXES, selector)
        for selector in (".matrix tbody th", ".matrix tbody td", "#classes td.words")
    )
    assert (len(labels), len(cells)) == (8, 64)
    assert [one["text"] for one in errors] == ["missed"] * 30
    assert all(one["left"] >= 0 and one["right"] <= 390 for one in labels + cells + errors)
    assert all(one["width"] > 60 for one in labels)


@pytest.mark.parametrize("width", [390, 1280])
def test_each_dot_of_the_chart_lies_in_its_row_and_at_its_value(browser, show, tmp_path, width):
    show(*write_flawed(tmp_path), "--protocol", "voc2012")
    resize(browser, width)
    rows, axes, dots = (
        browser.execute_script(BOXES, f"#classes tbody {part}") for part in ("tr", ".bar", "circle")
    )
    for row, axis, dot, ap in zip(rows, axes, dots, [0.25, 0.5, 0.8, 1, 1], strict=True):
        assert row["top"] < dot["top"] < dot["bottom"] < row["bottom"]
        middle = dot["left"] + dot["width"] / 2
        assert middle == pytest.approx(axis["left"] + ap * axis["width"], abs=1)


def test_the_page_of_two_models_reads_well_with_its_images_side_by_side(browser, show, tmp_path):
    (tmp_path / "tags.csv").write_text(f"image,light\n1,{ODD_NAMES[-1]}\n2,night\n")
    files, pictures = write_flawed(tmp_path), write_pictures(tmp_path / "pictures")
    options = "--slice", tmp_path / "tags.csv", "--image-sizes", pictures
    show(*files, "--against", write_second_model(tmp_path), *options)
    assert_reads_well(browser, plots=0)
    resize(browser, 390)
    panels = browser.execute_script(BOXES, ".sides .scene")
    assert len(panels) == 8
    for a, b in zip(panels[::2], panels[1::2], strict=True):
        assert a["top"] == b["top"]
        assert a["left"] + 150 < a["right"] <= b["left"] < b["right"] <= 390
    red, green, blue = colours_of(browser.find_element(By.CSS_SELECTOR, ".sides .scene"))[0]
    assert green > 240 > 20 > max(red, blue)


def test_the_labels_of_a_cards_charts_stay_inside_them(browser, show, tmp_path):
    show(*write_flawed(tmp_path))
    outside = """
    return [...document.querySelectorAll(".card[open] .curve > *")].map(one => {
      const [box, view] = [one.getBBox(), one.ownerSVGElement.viewBox.baseVal];
      return !one.matches("[transform]") && (box.x < view.x || box.y < view.y - 1);
    });
    """
    assert set(browser.execute_script(outside)) == {False}


def test_a_link_to_a_class_opens_its_card(browser, show, tmp_path):
    show(*write_flawed(tmp_path))
    links = browser.execute_script("return [...document.links].map(link => link.hash.slice(1))")
    assert set(links) <= set(
        browser.execute_script("return [...document.querySelectorAll('[id]')].map(e => e.id)")
    )
    card = browser.find_elements(By.CSS_SELECTOR, ".card")[-1]
    assert not card.get_property("open")
    browser.find_element(By.LINK_TEXT, "good").click()
    assert card.get_property("open")


def luminance(colour):
    """Relative luminance, as WCAG 2 defines it."""
    linear = [
        c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4
        for c in (v / 255 for v in colour[:3])
    ]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def contrast(*colours):
    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


def colours_of(element):
    """The colours on the screen, the commonest first."""
    shot = Image.open(io.BytesIO(element.screenshot_as_png)).convert("RGB")
    return [colour for _, colour in sorted(shot.getcolors(1 << 24), reverse=True)]


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_text_plots_and_pictures_are_legible_in_each_theme(browser, show, tmp_path, theme):
    feature = {"name": "prefers-color-scheme", "value": theme}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})
    show(*write_flawed(tmp_path), "--image-sizes", write_pictures(tmp_path / "pictures"))
    assert_reads_well(browser)
    paper = colours_of(browser.find_element(By.ID, "costs"))[0]
    assert luminance(paper) > 0.9 if theme == "light" else luminance(paper) < 0.05
    for style in browser.execute_script(TEXT_COLOURS):
        ink, wash = ([*map(float, re.findall(r"[\d.]+", colour))] for colour in style.split("|"))
        assert contrast(ink, paper if wash[3:] == [0] else wash) >= 4.5, style
    for plot in browser.find_elements(By.TAG_NAME, "img"):
        colours = colours_of(plot)
        assert paper in colours[:2], plot.get_attribute("alt")
        # A title's ink stands out, and nothing is left in the other theme's ink or paper.
        assert max(contrast(colour, paper) for colour in colours) > 7
        assert ((0, 0, 0) not in colours and (255, 255, 255) not in colours) or theme == "light"
    red, green, blue = colours_of(browser.find_element(By.CSS_SELECTOR, ".card .scene"))[0]
    assert green > 240 > 20 > max(red, blue)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})


def test_each_link_brings_its_section_into_view(browser, show, tmp_path):
    show(*write_coco(tmp_path, ["cat"]))
    resize(browser, 360)
    links = browser.find_elements(By.CSS_SELECTOR, "nav a")
    assert len(links) == len(browser.find_elements(By.TAG_NAME, "section")) > 0
    for link in links:
        link.click()
        top = "return document.querySelector(':target h2').getBoundingClientRect().top"
        assert -1 <= browser.execute_script(top) < 800


# The values are those of the original tools, as the data sets' expected.json files record them.
@pytest.mark.parametrize(
    ("folder", "truth", "detections", "protocol", "ap"),
    [
        ("voc2007-test", "VOC2007", "dets-yolov2-260ep", "voc2007", "0.7219"),
        (
            "coco-val2014-100",
            "instances_val2014_100.json",
            "instances_val2014_fakebbox100_results.json",
            "coco",
            "0.5046",
        ),
    ],
)
def test_the_pages_of_public_data_read_well(
    browser, show, data, folder, truth, detections, protocol, ap
):
    show(data / folder / truth, data / folder / detections, "--protocol", protocol)
    assert browser.find_element(By.CSS_SELECTOR, ".headline .value").text == ap
    assert_reads_well(browser)
