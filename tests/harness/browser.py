# SPDX-License-Identifier: GPL-2.0-or-later
"""Headless browsers that can reach nothing but files, and one folder served on loopback."""

import http.server
import json
import os
import shutil
import tempfile
import threading
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.support.wait import WebDriverWait

from lib import cache
from lib.host import Failure, run

SIZE = (1500, 900)
GECKODRIVER = "geckodriver=0.37"
# Firefox's own style keeps its windows 500 pixels wide, or more.
NARROW_WINDOWS = ":root { min-width: 0 !important } #navigator-toolbox { display: none }"
FLAGS = (
    "--headless",
    "--window-size=1500,1000",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--proxy-bypass-list=<-loopback>",
)


class _Handler(http.server.SimpleHTTPRequestHandler):
    """The browser's proxy for every address. It forwards nothing."""

    def send_head(self):
        if not self.server.folder or not self.path.startswith(self.server.origin + "/"):
            return self.send_error(403)
        self.directory = str(self.server.folder)
        self.path = self.path.removeprefix(self.server.origin)
        return super().send_head()

    def log_message(self, *_):
        pass


class _Server(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.folder = None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """A browser drops connections as it pleases."""


def _program(name):
    if not (path := shutil.which(name)):
        raise Failure(f"{name} is not installed; run scripts/install-packages")
    return path


class Browser:
    """Chromium. `driver` is Selenium's, for all that is not here."""

    def __init__(self):
        self._server = _Server()
        self._errors, self._requests, self._size = [], [], None
        self.driver = self._start()
        self.resize(*SIZE)

    def _start(self):
        options = webdriver.ChromeOptions()
        options.binary_location = os.environ.get("CHROMIUM") or _program("chromium")
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []  # root cannot have one
        for flag in (*FLAGS, *sandbox, f"--proxy-server={self._server.origin}"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        return webdriver.Chrome(service=Service(_program("chromedriver")), options=options)

    def _resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def resize(self, width, height):
        """Gives the page that much room, whatever the window around it takes."""
        if self._size != (width, height):
            self._size = width, height
            self._resize(width, height)
            self.wait_for(lambda: self.evaluate("[innerWidth, innerHeight]") == [width, height])

    def reset(self):
        self.driver.get("about:blank")
        self.resize(*SIZE)
        self.errors().clear()
        self.requests().clear()

    def open(self, path, fragment=""):
        self.driver.get(Path(path).resolve().as_uri() + fragment)

    def serve(self, folder):
        """Returns the address at which the browser now finds a folder."""
        self._server.folder = folder
        return self._server.origin

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def find_all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return ({expression})", *arguments)

    def wait_for(self, condition, timeout=60):
        return WebDriverWait(self.driver, timeout, poll_frequency=0.05).until(lambda _: condition())

    def screenshot(self, path):
        Path(path).write_bytes(self.driver.get_screenshot_as_png())

    def errors(self):
        """Uncaught exceptions, failed loads and console.error() since the test began."""
        entries = self.driver.get_log("browser")
        self._errors += [entry["message"] for entry in entries if entry["level"] == "SEVERE"]
        return self._errors

    def requests(self):
        """Each URL asked for since the test began: the page's own too, but no data: or blob:."""
        for entry in self.driver.get_log("performance"):
            event = json.loads(entry["message"])["message"]
            if event["method"] in ("Network.requestWillBeSent", "Network.webSocketCreated"):
                url = event["params"].get("request", event["params"])["url"]
                if not url.startswith(("data:", "blob:", "chrome:")):
                    self._requests.append(url)
        return self._requests

    def close(self):
        self.driver.quit()
        self._server.shutdown()
        self._server.server_close()


def _geckodriver():
    """Debian has none."""

    def install(folder):
        create = [
            _program("micromamba"),
            "create",
            "--yes",
            "--no-deps",
            "--prefix",
            folder / "env",
        ]
        run(*create, "--override-channels", "--channel", "conda-forge", GECKODRIVER)

    if path := shutil.which("geckodriver"):
        return path
    return str(cache.entry("geckodriver", install, recipe=GECKODRIVER) / "env/bin/geckodriver")


class Firefox(Browser):
    def _start(self):
        options = webdriver.FirefoxOptions()
        options.binary_location = os.environ.get("FIREFOX") or _program("firefox-esr")
        options.add_argument("--headless")
        for scheme in "http", "ssl":
            options.set_preference(f"network.proxy.{scheme}", "127.0.0.1")
            options.set_preference(f"network.proxy.{scheme}_port", self._server.server_port)
        options.set_preference("network.proxy.type", 1)
        options.set_preference("network.proxy.allow_bypass", False)
        options.set_preference("network.proxy.failover_direct", False)
        options.set_preference("network.dns.disabled", True)
        options.set_preference("toolkit.legacyUserProfileCustomizations.stylesheets", True)
        self._profile = tempfile.TemporaryDirectory()
        (style := Path(self._profile.name, "chrome/userChrome.css")).parent.mkdir()
        style.write_text(NARROW_WINDOWS)
        options.add_argument("--profile")
        options.add_argument(self._profile.name)
        self._log = tempfile.NamedTemporaryFile("r", errors="replace")
        service = FirefoxService(_geckodriver(), log_path=self._log.name)
        return webdriver.Firefox(service=service, options=options)

    def _resize(self, width, height):
        frame = self.evaluate("[outerWidth - innerWidth, outerHeight - innerHeight]")
        self.driver.set_window_size(width + frame[0], height + frame[1])

    def errors(self):
        """A page's uncaught exceptions, which Firefox prints among its own."""
        lines = self._log.read().splitlines()
        self._errors += [line for line in lines if line.startswith("JavaScript error: file:")]
        return self._errors

    def requests(self):
        """Only of the open page. Firefox times no loads of files, so elements tell those."""
        loaded = self.evaluate("performance.getEntriesByType('resource').map((one) => one.name)")
        loaded += [element.get_attribute("src") for element in self.find_all("[src]")]
        return [self.driver.current_url, *(url for url in loaded if not url.startswith("data:"))]

    def close(self):
        super().close()
        self._log.close()
        self._profile.cleanup()
