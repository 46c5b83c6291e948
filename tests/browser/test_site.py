"""The built manual in headless browsers: its search, links, formulas and interactive figure.

The site is built into a temporary folder, unless REFMAP_SITE names one that is built already.
"""

import os
import subprocess
import sys
from functools import cache
from html.parser import HTMLParser
from itertools import product
from pathlib import Path
from urllib.parse import quote, unquote, urldefrag, urljoin, urlsplit

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from docs._ext.scene import SIDE_BY_SIDE as SCENE
from docs._ext.trace import ROOT
from refmap.oracle.conformance.vectors import load_vectors
from refmap.protocols import COCO, VOC2007, VOC2012
from tests.browser.windows import resize

# The formulas in which two symbols overlap, or one leaves its formula.
OVERPRINTED = """
const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
  && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
const box = element => element.getBoundingClientRect();
return [...document.querySelectorAll("math")].filter(math => {
  const rows = [math, ...math.querySelectorAll("mrow, mtr, mtd, mtable")];
  return rows.some(row => [...row.children].map(box).some(
    (a, i, all) => a.right > box(math).right + 2 || all.slice(0, i).some(b => overlap(a, b))));
}).map(math => math.textContent.replace(/\\s+/g, " "));
"""
TOO_WIDE = "return document.documentElement.scrollWidth - document.documentElement.clientWidth"
MARKUP = "return [...document.querySelectorAll('math')].map(math => math.outerHTML)"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if built := os.environ.get("REFMAP_SITE"):
        return Path(built).resolve()
    folder = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "sphinx", "-W", "-q", "-j", "auto", ROOT / "docs", folder]
    subprocess.run(build, check=True)
    return folder


@pytest.fixture
def page(request):
    browser = request.getfixturevalue(getattr(request, "param", "browser"))
    resize(browser, 390)
    return browser


in_both_browsers = pytest.mark.parametrize(
    "page", ["browser", "firefox"], indirect=True, ids=["chromium", "firefox"]
)


def search(page, site, words):
    """The addresses of the results, best first."""
    page.get(f"{(site / 'search.html').as_uri()}?q={quote(words)}")
    status = "return document.querySelector('.search-summary')?.textContent"
    WebDriverWait(page, 30).until(lambda _: page.execute_script(status))
    found = page.execute_script(
        "return [...document.querySelectorAll('.search a')].map(a => a.href)"
    )
    return [address.removeprefix(f"{site.as_uri()}/") for address in found]


@pytest.mark.parametrize(
    ("words", "first"),
    [
        ("maxDets", "max-dets"),
        ("-1", "max-dets"),
        ("+1", "learn"),
        ("mAP", "learn"),
        ("iscrowd", "voc-and-coco"),
        ("wire format", "plugging-in"),
        ("ultralytics", "ultralytics"),
        ("confidence threshold", "confidence-threshold"),
        ("glossary", "glossary"),
        ("ground truth", "glossary"),
        ("confidence interval", "firmness"),
        ("small objects", "small-objects"),
        ("GIoU", "not-in-ap"),
        ("NMS", "not-in-ap"),
        ("false positive rate", "not-in-ap"),
        ("true negative", "not-in-ap"),
        ("C++", "other-languages"),
    ],
)
def test_a_search_leads_to_the_right_page_first(page, site, words, first):
    assert search(page, site, words)[0].partition("#")[0] == f"{first}.html"


def test_the_generated_lists_are_not_searched(page, site):
    found = search(page, site, "overlap")
    assert any(address.startswith("spec/overlap") for address in found)
    assert [a for a in found if a.startswith(("cited-", "matrix", "kernel"))] == []


class Links(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.ids, self.links, self.loads = set(), set(), set()
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.ids.add(given.get("id"))
        if address := given.get("href") or given.get("src"):
            (self.links if tag == "a" else self.loads).add(address)


def test_every_link_leads_somewhere_and_nothing_is_loaded_from_a_network(site):
    read, broken, pages = cache(Links), [], sorted(site.rglob("*.html"))
    assert site / "_modules/refmap/api.html" in pages
    for path in pages:
        for link in read(path).links | read(path).loads:
            address, anchor = urldefrag(urljoin(path.as_uri(), link))
            target = Path(unquote(urlsplit(address).path))
            if not address.startswith("file:"):
                works = link not in read(path).loads
            else:
                works = target.is_file() and (not anchor or unquote(anchor) in read(target).ids)
            if not works:
                broken.append(f"{path.relative_to(site)}: {link}")
    assert broken == []


@in_both_browsers
def test_every_page_fits_a_phone(page, site):
    too_wide = []
    for path in sorted(site.rglob("*.html")):
        if "_modules" not in path.parts:
            page.get(path.as_uri())
            too_wide += [path.name] if page.execute_script(TOO_WIDE) else []
    assert too_wide == []


@in_both_browsers
def test_formulas_read_on_a_phone_with_and_without_highlights(page, site):
    pages = [path for path in sorted(site.rglob("*.html")) if "<math" in path.read_text("utf-8")]
    assert site / "spec/overlap.html" in pages
    for path in pages:
        page.get(path.as_uri())
        assert page.execute_script(OVERPRINTED) == [], path.name
        plain = page.execute_script(MARKUP)
        page.execute_script("localStorage.setItem('sphinx_highlight_terms', 'iou side if the 1')")
        page.refresh()
        WebDriverWait(page, 30).until(lambda _: page.find_elements(By.CLASS_NAME, "highlighted"))
        assert page.execute_script(OVERPRINTED) == [], path.name
        assert page.execute_script(MARKUP) == plain


def shown_aps(page):
    return [one.text for one in page.find_elements(By.CSS_SELECTOR, "#try .aps b")]


def reference_aps(scene, **changes):
    integrations = "all-point", "11-point", "101-point"
    return [f"{scene.ap(integration=one, **changes):.3f}" for one in integrations]


@in_both_browsers
def test_the_figure_follows_the_pointer_the_keys_and_the_controls(page, site):
    page.get((site / "learn.html").as_uri())

    def part(selector):
        element = page.find_element(By.CSS_SELECTOR, f"#try {selector}")
        page.execute_script(
            "arguments[0].scrollIntoView({block: 'center', behavior: 'instant'})", element
        )
        return element

    def drawn(name):
        rect = part(f"[data-name={name}] rect")
        x, y, w, h = (float(rect.get_attribute(one)) for one in ("x", "y", "width", "height"))
        return x, y, x + w, y + h

    def assert_shows(scene, **changes):
        assert shown_aps(page) == reference_aps(scene, **changes) != start
        part("button").click()
        assert shown_aps(page) == start

    start = shown_aps(page)
    assert start == reference_aps(SCENE)
    ActionChains(page).drag_and_drop_by_offset(part("[data-name=D3] rect"), 0, 80).perform()
    assert drawn("D3")[1] > 50
    assert "miss" in part("[data-name=D3]").get_attribute("class")
    assert len(page.find_elements(By.CSS_SELECTOR, "#try .curve .miss")) == 3
    assert_shows(SCENE.but("D3", box=drawn("D3")))
    ActionChains(page).drag_and_drop_by_offset(part("[data-name=D3] circle"), -50, 0).perform()
    assert drawn("D3")[:2] == SCENE.corners("D3")[:2]
    assert_shows(SCENE.but("D3", box=drawn("D3")))
    page.execute_script("arguments[0].focus()", part("[data-name=D4]"))
    ActionChains(page).key_down(Keys.SHIFT).send_keys(Keys.RIGHT).key_up(Keys.SHIFT).perform()
    assert_shows(SCENE.but("D4", box=(126, 81, 141, 95)))
    part("[name=D2]").send_keys(Keys.HOME)
    assert_shows(SCENE.but("D2", score=0))
    part("[name=threshold]").send_keys(Keys.RIGHT * 5)
    assert_shows(SCENE, thresholds=(0.75,))
    part("[name=plusOne]").click()
    assert_shows(SCENE, pixel_inclusive=True)
    part("[name=free]").click()
    assert_shows(SCENE, matching="free")
    outcomes = page.find_elements(By.CSS_SELECTOR, "#try td:first-of-type")
    assert [cell.text for cell in outcomes] == ["TP", "FP", "TP", "FP"]
    assert len(page.find_elements(By.CSS_SELECTOR, "#try .level")) == 11
    # The first two objects and detections all overlap, and each is held by its own centre or name.
    for name, handle in product(SCENE.boxes, ["rect", "text"]):
        held = part(f"[data-name={name}] {handle}")
        ActionChains(page).drag_and_drop_by_offset(held, 10, 0).perform()
        assert [one for one in SCENE.boxes if drawn(one) != SCENE.corners(one)] == [name]
        part("button").click()


def test_a_link_to_a_vector_shows_its_scene(page, site):
    page.get((site / "cited-vectors.html").as_uri())
    section = page.find_element(By.ID, "vector-coco-segm-crowd")
    assert section.find_elements(By.CSS_SELECTOR, "svg path.truth")
    assert "true positive" in section.text


def test_the_figures_numbers_are_those_of_the_vectors(page, site):
    """Each vector of the three protocols that has no crowd, no difficult object and few boxes."""
    page.get((site / "learn.html").as_uri())

    def boxes(records, label):
        return [
            {"image": r["image_id"], "score": r.get("score"), "box": [x, y, x + w, y + h]}
            for r in records
            for x, y, w, h in [r["bbox"]]
            if r["category_id"] == label
        ]

    checked = 0
    for vector in load_vectors():
        protocol, detections = vector.protocol, vector.document["detections"]
        truths = vector.document["truth"]["annotations"]
        special = any(truth.get("iscrowd") or truth.get("difficult") for truth in truths)
        if (
            protocol not in (VOC2007, VOC2012, COCO)
            or special
            or not truths
            or len(detections) > 100
        ):
            continue
        if "box_form" in dict(vector.changes):
            continue  # the figure holds corners
        if protocol.score_tie == "image":
            detections = sorted(detections, key=lambda detection: detection["image_id"])
        rules = {
            "threshold": 0.5,
            "plusOne": protocol.pixel_inclusive,
            "matching": protocol.matching,
        }
        aps = [
            page.execute_script(
                "return scoreClass(...arguments).ap", boxes(truths, c), boxes(detections, c), rules
            )[protocol.integration]
            for c in {truth["category_id"] for truth in truths}
        ]
        assert sum(aps) / len(aps) == pytest.approx(vector.expected["AP50"], abs=1e-12), vector.name
        checked += 1
    assert checked > 80
