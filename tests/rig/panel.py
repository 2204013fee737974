"""The panel, through its routes and as a user meets it in the browser."""

import json
import re

from playwright.sync_api import expect

from rig.host import PATIENCE
from rig.model import Reply
from rig.waiting import until

ROUTES = "/api/keeper/panel?route="
expect.set_options(timeout=PATIENCE * 500)


def ask(web, route, status=200, **body):
    got, answer = web.fetch(ROUTES + route, body)
    assert got == status, answer
    return json.loads(answer)


def refusal(web, route, status, **body):
    """The code of the error."""
    return ask(web, route, status, **body)["problems"][0]["code"]


def finished(web, route, **body):
    """Start a job, and return it when it has ended."""
    ask(web, route, **body)
    return until(lambda: (task := ask(web, "task"))["state"] != "running" and task)


class Panel:
    """The Keeper tab, beside the first conversation of a new home. Every request of the page is in `urls`."""

    def __init__(self, web, page, prompt):
        self.web, self.page, self.urls, self.errors = web, page, [], []
        self.root = page.locator(".keeper-panel:visible")
        page.on("request", lambda request: self.urls.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(error))
        page.get_by_role("button", name="Continue", exact=True).click()
        page.get_by_role("textbox", name="Describe what you want").fill(web.model.on(prompt, Reply("Understood.")))
        page.get_by_role("button", name="Send message", exact=True).click()
        page.get_by_text("Understood.").wait_for()
        self.session, row = max(web.sessions().items(), key=lambda item: item[1]["updatedAt"])
        self.workspace = row["cwd"]
        self.open()

    def open(self):
        self.page.get_by_role("button", name="Open right sidebar").click()
        self.page.get_by_text("Working notes, the guard").click()
        self.root.wait_for()

    def go(self, *tabs):
        for name in tabs:
            self.root.get_by_role("tab", name=name, exact=True).click()

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def region(self, name):
        return self.root.get_by_role("region", name=name, exact=True)

    def shows(self, text):
        self.root.get_by_text(text).locator("visible=true").first.wait_for()

    def search(self, words):
        self.root.get_by_role("searchbox").fill(words)
        self.page.keyboard.press("Enter")

    def row(self, text):
        return self.root.get_by_role("button", name=re.compile(re.escape(text)))

    def overflows(self):
        """Elements that stick out at the side."""
        return self.root.evaluate(
            """root => [...root.querySelectorAll('button, input, textarea, p, pre, h2, h3, dd')]
                .filter(one => one.getBoundingClientRect().right > root.getBoundingClientRect().right + 1)
                .map(one => one.outerHTML)"""
        )
