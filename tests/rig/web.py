"""The real host's web profile, driven through its own API or in a real browser.

with Host(home, cwd) as host, Web(host) as web, web.browser() as page:
    web.create("notes")
    web.say("notes", "Hello.", Reply("Hi."))
"""

import json
import re
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from rig.host import PATIENCE
from rig.programs import require
from rig.waiting import until

QUIET_BROWSER = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


class Refused(Exception):
    """The host answered a call with an error."""


class Web:
    """`dsh --profile web` on a free port, logged in as a browser would be. Opening `login_url` logs a browser in."""

    def __init__(self, host):
        self.host, self.model = host, host.model
        self._log = host.scratch / f"web-{uuid.uuid4().hex}.log"
        self._client = build_opener(ProxyHandler({}), HTTPCookieProcessor())

    def __enter__(self):
        command = self.host.command(
            "web",
            {"id": "ui-plugin-manager", "config": {"registryProbeEnabled": False}},
            {"id": "workspace-controller", "config": {"documentsDirectory": str(self.host.cwd)}},
        )
        fix = json.dumps(str(Path(__file__).with_name("web_fix.cjs")))
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, "--no-open", "--port", "0"],
                cwd=self.host.cwd,
                env={**self.host.env, "NODE_OPTIONS": f"--require {fix}"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        try:
            self.login_url, self.origin = until(self._announced, PATIENCE).group(0, 1)
            self._client.open(self.login_url).close()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(PATIENCE)

    def _announced(self):
        assert self.process.poll() is None, self.output
        return re.search(r"(http://127\.0\.0\.1:\d+)/\?token=[\w-]+(?=\s)", self.output)

    @property
    def output(self):
        """The host's stdout and stderr so far."""
        return self._log.read_text(encoding="utf-8", errors="replace")

    def fetch(self, path, body=None, *, login=True, headers=None):
        """GET, or POST `body` as JSON. Returns the status and the response's bytes."""
        data = None if body is None else json.dumps(body).encode()
        request = Request(self.origin + path, data, {"content-type": "application/json", **(headers or {})})
        try:
            response = (self._client if login else build_opener(ProxyHandler({}))).open(request, timeout=PATIENCE)
        except HTTPError as error:
            response = error
        with response:
            return response.status, response.read()

    def rpc(self, method, **args):
        call = {"type": "client-request", "rpcId": str(uuid.uuid4()), "method": method, "payload": {"args": args}}
        status, body = self.fetch(f"/api/{method}", call)
        assert status == 200, (status, body)
        result = json.loads(body)["result"]
        if not result["ok"]:
            raise Refused(result["error"])
        return result.get("value")

    def create(self, session, cwd=None):
        """Start a conversation, or open the stored one with this id."""
        self.rpc("session/create", request={"cwd": str(cwd or self.host.cwd), "sessionId": session})

    def sessions(self):
        """The rows of the session list, by id."""
        return {row["sessionId"]: row for row in self.rpc("session/list", _request={})["items"]}

    def send(self, session, prompt, *replies):
        """Start a turn, which the model answers with `replies`."""
        content = [{"type": "text", "text": self.model.on(prompt, *replies)}]
        request = {"sessionId": session, "requestId": str(uuid.uuid4()), "mode": "queue", "content": content}
        self.rpc("session/prompt", request=request)

    def say(self, session, prompt, *replies):
        """Run a turn to its end."""
        before = len(self.model.steps(prompt))
        self.send(session, prompt, *replies)
        until(lambda: len(self.model.steps(prompt)) > before and not self.sessions()[session]["running"], PATIENCE)

    def command(self, session, line):
        """Run a slash command. Returns its `kind` (success or error) and `text`."""
        return self.rpc("commands/execute", agentId=session, line=line, submittedAttachments=[])["result"]

    @contextmanager
    def browser(self, **options):
        """A Playwright page, logged in. On a new home the UI first shows a notice with a Continue button."""
        from playwright.sync_api import sync_playwright

        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=require("chromium"), args=QUIET_BROWSER)
            page = browser.new_page(**{"locale": "en-US", "viewport": {"width": 1300, "height": 800}, **options})
            page.set_default_timeout(PATIENCE * 500)
            # With only loopback the browser calls itself offline, and the UI would not connect.
            page.add_init_script("Object.defineProperty(navigator, 'onLine', {get: () => true})")
            page.goto(self.login_url)
            yield page
            browser.close()
