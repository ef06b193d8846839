"""Headless Chromium for the panel's tests."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]

expect.set_options(timeout=30_000)


@contextmanager
def launch_browser():
    # The headless shell has no browser UI, so a page load takes about 40% of the CPU time.
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@contextmanager
def open_monitored_page(browser, server, **options):
    """Yields a page, then fails on any dialog, script error, CSP violation or external request."""
    violations = []

    def on_dialog(dialog):
        if dialog.type != "beforeunload":
            violations.append(dialog.message)
        dialog.accept()

    with browser.new_context(base_url=server.url, **options) as context:
        page = context.new_page()
        page.on("dialog", on_dialog)
        page.on("pageerror", lambda error: violations.append(error))
        page.on(
            "console", lambda line: "Security Policy" in line.text and violations.append(line.text)
        )
        page.on(
            "request",
            lambda request: request.url.startswith(server.url) or violations.append(request.url),
        )
        yield page
    assert not violations


def click_button(page, name):
    page.locator("main").get_by_role("button", name=name, exact=True).click()


def click_link(page, name, within="main"):
    page.locator(within).get_by_role("link", name=name, exact=True).click()
