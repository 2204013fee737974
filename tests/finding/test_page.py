from playwright.sync_api import sync_playwright

from rig.cli import keeper, report
from rig.host import Host, png
from rig.model import Reply, tool
from rig.programs import require
from rig.tokens import github_token
from rig.web import QUIET_BROWSER

MARKUP = "<script>document.title='ran'</script><img src=x.png> ![pixel](y.png) [link](javascript:alert(1))"
ANSWER = f"It is **red**.\n\n```python\ndef greet():\n    return '你好'\n```\n\n{MARKUP}"


def test_a_real_conversation_becomes_a_page_that_runs_and_loads_nothing(home, tmp_path):
    token, out = github_token(), tmp_path / "chat.html"
    with Host(home, tmp_path / "project") as host, host.sdk() as dsh:
        replies = (
            tool("bash", command=f"echo '</pre>{token}'", description="Say"),
            Reply(ANSWER, reasoning="Look first"),
        )
        dsh.say("real", f"Please try this one: {token}\n{MARKUP}", *replies, image=png(200, 0, 0))
    keeper("snapshot")
    entries = report("extract", "real")["entries"]
    assert [entry["kind"] for entry in entries] == ["user", "call", "result", "reasoning", "assistant"]
    assert [hit["kind"] for hit in report("search", "</pre>")["hits"]] == ["result", "call"]
    assert [secret["rule"] for secret in report("secrets")["secrets"]] == ["github-token"]
    assert keeper("extract", "real", "--out", out).code == 0
    assert token[4:10] not in out.read_text("utf-8")

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=require("chromium"), args=QUIET_BROWSER).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(out.as_uri())
        assert requests == [out.as_uri()]
        assert page.title() == "Please try this one: [masked github-token]"
        assert page.locator("script, a").count() == 0
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [16]
        assert MARKUP in page.inner_text(".user")
        assert MARKUP in page.inner_text(".assistant")
        assert not page.is_visible(".result pre")
        page.click(".result summary")
        assert "</pre>[masked github-token]" in page.inner_text(".result pre")
        colours = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            for part in ("body", "pre .k"):
                colours.add(page.eval_on_selector(part, "element => getComputedStyle(element).color"))
        assert len(colours) == 4
