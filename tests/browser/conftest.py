"""Headless browsers that stay off the network. Chromium is required, and Firefox is optional."""

import os
import shutil

import pytest
from selenium import webdriver

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def on_path(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, f"install {names[0]}, and put it on PATH"
    return found


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    options = webdriver.ChromeOptions()
    options.binary_location = on_path("chromium", "chromium-browser")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in [*FLAGS, *as_root, f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(on_path("chromedriver"))) as driver:
        yield driver


@pytest.fixture(scope="module")
def firefox():
    program, driver = (
        shutil.which("firefox") or shutil.which("firefox-esr"),
        shutil.which("geckodriver"),
    )
    if not (program and driver):
        pytest.skip("firefox and geckodriver are not both on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as opened:
        yield opened
