# SPDX-License-Identifier: GPL-2.0-or-later
"""Headless Chromium that can reach nothing but files, and one folder served on loopback."""

import http.server
import json
import os
import shutil
import threading
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from lib.host import Failure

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
        """Chromium drops connections as it pleases."""


def _program(name):
    if not (path := shutil.which(name)):
        raise Failure(f"{name} is not installed; run scripts/install-packages")
    return path


class Browser:
    """`driver` is Selenium's, for all that is not here."""

    def __init__(self):
        self._server = _Server()
        options = webdriver.ChromeOptions()
        options.binary_location = os.environ.get("CHROMIUM") or _program("chromium")
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []  # root cannot have one
        for flag in (*FLAGS, *sandbox, f"--proxy-server={self._server.origin}"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(_program("chromedriver")), options=options)
        self._errors, self._requests = [], []

    def reset(self):
        self.driver.get("about:blank")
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
