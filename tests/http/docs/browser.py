"""Headless Chromium on the console, kept to loopback."""

import io
import shutil

import pytest
from PIL import Image

from harness import wait_until

PLAIN_HOST = "kiln.test"  # unlike 127.0.0.1, it gives a page no secure context
FLAGS = (
    "--headless=new",
    "--no-sandbox",  # it cannot start as root, or in most containers
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--disable-site-isolation-trials",  # with the next, this spares a process for each page
    "--disable-features=SpareRendererForSitePerProcess,BackForwardCache,"
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI",
    "--disable-smooth-scrolling",
    f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
END, LEFT, RIGHT, DOWN = "\ue010", "\ue012", "\ue014", "\ue015"  # WebDriver's codes of keys
DESKTOP, PHONE = 1000, 360
PATIENCE_S = 120  # only a failing test waits it out

# One script finds and focuses, so that no redraw can come between.
FOCUS_BUTTON = """const button = [...document.querySelectorAll("button")].find((one) =>
        (one.ariaLabel ?? one.textContent) === arguments[0] && one.checkVisibility());
    button?.focus();
    return document.activeElement === button && button.ariaDisabled !== "true";"""
# Waiting within the page costs far less CPU than asking it again and again through the driver.
SETTLE = """const [selector, text] = arguments;
    const deadline = performance.now() + 2000;
    return new Promise(function look(resolve) {
        const it = document.querySelector(selector);
        if (it && (!text || (it.past ?? it.innerText).includes(text))) resolve(text ? true : it);
        else if (performance.now() > deadline) resolve(null);
        else setTimeout(look, 50, resolve);
    });"""
GO = """history.replaceState(null, "", `#${arguments[0]}`);
    dispatchEvent(new Event("hashchange"));
    return new Promise(requestAnimationFrame);"""
RECORD_TEXT = """const node = document.querySelector(arguments[0]);
    node.past = "";
    new MutationObserver(() => (node.past += node.innerText))
        .observe(node, {subtree: true, childList: true, characterData: true});"""
RECORD_REQUESTS = """const send = fetch;
    window.sent = [];
    window.fetch = (...request) => (sent.push(JSON.stringify(request)), send(...request));"""
FILL = """const field = document.querySelector(arguments[0]);
    field?.focus();
    if (document.activeElement !== field) return false;
    field.select();
    return document.execCommand("insertText", false, arguments[1]);"""
DROP = """const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(arguments[2])], arguments[1]));
    arguments[0].dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));"""
COPY_PNG = """return navigator.clipboard.write([new ClipboardItem(
    {"image/png": new Blob([new Uint8Array(arguments[0])], {type: "image/png"})})])"""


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
        self._actions = lambda: webdriver.ActionChains(self.driver, duration=0)
        self._loaded = None
        self._control = webdriver.Keys.CONTROL
        self.driver.execute_cdp_cmd(
            "Browser.grantPermissions",
            {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]},
        )

    def open(self, server, view, width=DESKTOP, scheme="light", host="127.0.0.1"):
        """Loads the page afresh, without a key."""
        self.script("try { sessionStorage.clear() } catch {}")
        self.driver.get("about:blank")
        self._emulate(width, scheme)
        self.driver.get(f"http://{host}:{server.port}/#{view}")
        self._loaded = server, host

    def visit(self, server, view, width=DESKTOP):
        """Keeps the page that is loaded, with its key and files, since loading is costly."""
        if self._loaded != (server, "127.0.0.1"):
            return self.open(server, view, width)
        self.script("document.querySelector('dialog[open]')?.close(); scrollTo(0, 0)")
        self._emulate(width, "light")
        return self.go(view)

    def go(self, view):
        self.script(GO, view)

    def _emulate(self, width, scheme):
        screen = {"width": width, "height": 600, "deviceScaleFactor": 1, "mobile": False}
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", media)

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def find(self, selector):
        return self.wait(lambda: self.script(SETTLE, selector, ""), selector)

    def type(self, keys):
        """Into whatever has the focus."""
        self._actions().send_keys(keys).perform()

    def fill(self, selector, text):
        """Replaces a field's text in one go, and then presses Enter if the text ends in one."""
        self.wait(lambda: self.script(FILL, selector, text.rstrip("\n")), f"the field {selector}")
        if text.endswith("\n"):
            self.type("\n")

    def point(self, selector, x=0, y=0):
        """Moves the pointer that far from the node's middle, with the page at its top."""
        self.script("scrollTo(0, 0); return new Promise(requestAnimationFrame)")
        self._actions().move_to_element_with_offset(self.find(selector), x, y).perform()

    def drag(self, selector, x, y):
        """From the node's middle."""
        self._actions().drag_and_drop_by_offset(self.find(selector), x, y).perform()

    def box(self, selector):
        source = "return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()"
        return self.script(source, selector)

    def focused(self):
        source = "const it = document.activeElement; return it.ariaLabel || it.name || it.innerText"
        return self.script(source)

    def press(self, name):
        """Presses Enter on the visible button of that name."""
        self.wait(lambda: self.script(FOCUS_BUTTON, name), f"the button {name}")
        self.type("\n")

    def drop(self, selector, name, content):
        self.script(DROP, self.find(selector), name, list(content))

    def paste(self, png):
        self.script(COPY_PNG, list(png))
        self._actions().key_down(self._control).send_keys("v").key_up(self._control).perform()

    def clipboard(self):
        return self.script("return navigator.clipboard.readText()")

    def save(self, selector, path):
        """Presses a button that must download a file of that name, and returns its bytes."""
        behaviour = {"behavior": "allow", "downloadPath": str(path.parent)}
        self.driver.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)
        self.find(selector).send_keys("\n")
        return self.wait(lambda: path.exists() and path.read_bytes(), f"the file {path.name}")

    def remember(self, selector):
        """From now on, text() gives all that the node has said, however briefly."""
        self.script(RECORD_TEXT, selector)

    def record_requests(self):
        """From now on, the page's `sent` lists what it fetches."""
        self.script(RECORD_REQUESTS)

    def screenshot(self):
        return Image.open(io.BytesIO(self.driver.get_screenshot_as_png())).convert("RGB")

    def text(self, selector):
        source = "const it = document.querySelector(arguments[0]); return it?.past ?? it?.innerText"
        return self.script(source, selector) or ""

    def words(self, selector):
        """The text on one line, of a node that must be shown."""
        assert self.script("return !document.querySelector(arguments[0]).hidden", selector)
        return " ".join(self.text(selector).split())

    def wait(self, condition, what):
        try:
            return wait_until(condition, what, PATIENCE_S)
        except TimeoutError as error:
            raise AssertionError(f"{error}; the page says:\n{self.text('body')}") from None

    def wait_for(self, selector, text):
        self.wait(lambda: self.script(SETTLE, selector, text), f"{text!r} in {selector}")

    def errors(self):
        """Exceptions and breaches of the security policy since the last call."""
        return [line for line in self.driver.get_log("browser") if line["source"] != "network"]
