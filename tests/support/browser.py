"""The system's Chromium and Firefox, headless and offline, through Selenium. Nothing is downloaded."""

import os

from selenium import webdriver

from wavepass.testing import require_tool

NAMES = ("chromium", "firefox")

_OFFLINE_CHROMIUM = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-first-run",
)
_OFFLINE_FIREFOX = {"network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5}


def launch(name):
    """A driver, which ends its browser when used as a context manager."""
    return {"chromium": _chromium, "firefox": _firefox}[name]()


def show(driver, page, width, scheme="light", height=700):
    """Open a local file in a frame, which can be narrower than any window and passes its colour scheme on."""
    style = f"width: {width}px; height: {height}px; color-scheme: {scheme}; border: 0"
    frame = page.with_name("frame.html")
    frame.write_text(f'<!DOCTYPE html><body style="margin: 0"><iframe src="{page.as_uri()}" style="{style}"></iframe>')
    driver.get(frame.as_uri())
    driver.switch_to.frame(0)


def _chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = require_tool("chromium", "chromium-browser", "google-chrome")
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in ["--headless", "--disable-gpu", "--window-size=1400,1000", *_OFFLINE_CHROMIUM, *sandbox]:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(require_tool("chromedriver")))


def _firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = require_tool("firefox-esr", "firefox")
    for flag in ("--headless", "--width=1400", "--height=1000"):
        options.add_argument(flag)
    for name, value in _OFFLINE_FIREFOX.items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(require_tool("geckodriver")))
