"""A headless Chromium that can reach no network."""

import shutil

from selenium import webdriver

PHONE, DESKTOP = (360, 740), (1280, 900)
_FLAGS = (
    "headless",
    "no-sandbox",
    "disable-gpu",
    "no-first-run",
    "mute-audio",
    "disable-background-networking",
    "disable-component-update",
    "host-resolver-rules=MAP * ~NOTFOUND",
    "autoplay-policy=no-user-gesture-required",
)


def chromium():
    options = webdriver.ChromeOptions()
    for flag in _FLAGS:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def open_page(browser, url, size, script=True):
    metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not script})
    browser.get("about:blank")
    browser.get(url)
