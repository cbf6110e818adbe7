"""Headless Chromium on the console, kept to loopback."""

import shutil

import pytest

from harness import wait_until

FLAGS = (
    "--headless=new",
    "--no-sandbox",  # it cannot start as root, or in most containers
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


class Browser:
    def __init__(self):
        webdriver = pytest.importorskip("selenium.webdriver", reason="needs python3-selenium")
        program, driver = shutil.which("chromium"), shutil.which("chromedriver")
        if not program or not driver:
            pytest.skip("needs chromium and chromedriver")
        options = webdriver.ChromeOptions()
        options.binary_location = program
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in FLAGS:
            options.add_argument(flag)
        service = webdriver.chrome.service.Service(driver)
        self.driver = webdriver.Chrome(service=service, options=options)

    def open(self, server, view, width=1400, scheme="light"):
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        self.driver.get("about:blank")
        self.driver.get(f"{server.url}/#{view}")

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def find(self, selector):
        found = wait_until(lambda: self.driver.find_elements("css selector", selector), selector)
        return found[0]

    def press(self, name):
        """Presses Enter on the visible button of that name."""
        source = """return [...document.querySelectorAll("button")].find((one) =>
            (one.ariaLabel ?? one.textContent) === arguments[0] && one.checkVisibility())"""
        wait_until(lambda: self.script(source, name), f"the button {name}").send_keys("\n")

    def text(self, selector):
        return self.script("return document.querySelector(arguments[0])?.innerText ?? ''", selector)

    def wait_for(self, selector, text):
        try:
            wait_until(lambda: text in self.text(selector), f"{text!r} in {selector}")
        except TimeoutError as error:
            raise AssertionError(f"{error}; the page says:\n{self.text('body')}") from None

    def errors(self):
        """Exceptions and breaches of the security policy since the last call."""
        return [line for line in self.driver.get_log("browser") if line["source"] != "network"]
