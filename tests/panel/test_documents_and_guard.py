"""The Documents and Guard views, the settings page, themes and languages, in a real browser."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from rig.guarded import DOCS, denials, put, turn, write
from rig.model import tool
from rig.panel import Panel, ask
from rig.plugin import Machine
from rig.waiting import until
from rig.web import Web

MARKUP = '<img src="/from-html" onerror="window.ran = 1"><script>window.ran = 1</script>'


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with (
        Machine(tmp_path_factory.mktemp("panel"), settings={"capture": False}) as machine,
        Web(machine) as web,
        web.browser() as page,
    ):
        yield Panel(web, page, "Ship the <b>parser</b> today.")


@pytest.fixture
def panel(shared):
    yield shared
    assert shared.errors == []


@pytest.fixture
def folder(panel):
    panel.go("Documents")
    return Path(panel.workspace, DOCS, panel.session)


def edit(panel, name, text):
    panel.button(name).click()
    panel.region("Document").get_by_role("heading", name=name).wait_for()
    panel.button("Edit").click()
    panel.root.get_by_role("textbox", name=name).fill(text)


def test_a_document_is_written_by_keyboard_and_shown_as_markdown(panel, folder):
    keys = panel.page.keyboard
    expect(panel.region("Current objective")).to_contain_text("Ship the <b>parser</b> today.")
    expect(panel.root.get_by_role("group", name="Documents").get_by_role("button")).to_have_count(5)
    assert not folder.exists()
    panel.button("maintainer/README.md").focus()
    keys.press("Tab")
    keys.press("Enter")
    expect(panel.root.get_by_role("textbox", name="plan.md")).to_be_focused()
    keys.insert_text("# 计划\n\n- **first**\n")
    keys.press("ControlOrMeta+s")
    panel.root.get_by_role("heading", name="计划").wait_for()
    expect(panel.button("Edit")).to_be_focused()
    assert (folder / "plan.md").read_text(encoding="utf-8") == "# 计划\n\n- **first**\n"


def test_unsaved_text_survives_other_documents_views_and_a_closed_tab(panel, folder):
    edit(panel, "stack.md", "Not saved yet")
    panel.button("plan.md").click()
    panel.go("Guard", "Documents")
    panel.page.get_by_role("button", name="Close", exact=True).click()
    panel.root.wait_for(state="detached")
    panel.open()
    panel.button("stack.md Unsaved changes").click()
    expect(panel.root.get_by_role("textbox", name="stack.md")).to_have_value("Not saved yet")
    leaving = "() => !window.dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert panel.page.evaluate(leaving)
    panel.button("Discard changes").click()
    assert not panel.page.evaluate(leaving)
    assert not (folder / "stack.md").exists()


@pytest.mark.parametrize(("name", "keep"), [("state.md", "Keep mine"), ("conventions.md", "Keep the file’s")])
def test_when_the_agent_writes_meanwhile_both_versions_are_shown_and_kept(panel, folder, name, keep):
    edit(panel, name, "the user's")
    turn(
        panel.web, panel.session, f"Update {name}.", tool("write", file_path=str(folder / name), content="the agent's")
    )
    panel.root.get_by_role("textbox", name=name).press("ControlOrMeta+s")
    expect(panel.root.get_by_role("group", name="Now in the file")).to_have_text("the agent's")
    expect(panel.root.get_by_role("textbox", name=name)).to_have_value("the user's")
    panel.button(keep).click()
    panel.shows("The other version is saved as")
    (aside,) = folder.glob(name.replace(".md", ".conflict-*.md"))
    kept = ["the user's", "the agent's"][:: 1 if keep == "Keep mine" else -1]
    assert [(folder / name).read_text(), aside.read_text()] == kept


def test_one_button_makes_the_set_the_default_of_the_workspace(panel, folder):
    put(folder / "maintainer/README.md", "Start here.")
    panel.button("Make default").click()
    panel.shows("New conversations here now start with")
    panel.web.create("next", panel.workspace)
    assert ask(panel.web, "documents", session="next", name="maintainer/README.md")["document"]["text"] == "Start here."


def test_a_document_runs_nothing_and_fetches_nothing(panel, folder):
    put(folder / "plan.md", f"{MARKUP}\n\n[link](javascript:window.ran=1)")
    put(folder / "maintainer/README.md", f"![picture]({panel.web.origin}/from-markdown)")
    for name, text in (("plan.md", MARKUP), ("maintainer/README.md", "![picture]")):
        panel.button(name).click()
        panel.shows(text)
        assert panel.root.locator("img, script, a[href]").count() == 0
    assert (panel.page.evaluate("window.ran"), [url for url in panel.urls if "/from-" in url]) == (None, [])


def test_an_empty_or_failed_answer_gets_a_clear_message(panel):
    routes = re.compile("route=guard$")
    for answer, message in (
        (lambda route: route.fulfill(body=""), "DSH sent no usable answer (HTTP 200)"),
        (lambda route: route.fulfill(status=401, body="unauthorized"), "DSH no longer accepts this page"),
        (lambda route: route.abort(), "DSH cannot be reached"),
    ):
        panel.go("Documents")
        panel.page.route(routes, answer)
        panel.go("Guard", "Activity")
        expect(panel.root.get_by_role("alert")).to_contain_text(message)
        panel.page.unroute(routes)
    panel.region("Latest decisions").wait_for()


def test_a_setting_is_checked_and_applies_to_the_next_call_whose_decision_is_listed(panel):
    web, grace = panel.web, panel.root.get_by_label("Reminders before a denial", exact=True)
    panel.go("Guard", "Settings")
    expect(panel.root.get_by_role("switch").or_(panel.root.get_by_role("textbox"))).to_have_count(10)
    grace.fill("11")
    grace.press("Enter")
    expect(panel.root.get_by_role("alert")).to_have_text("Enter a whole number from 0 to 10.")
    grace.fill("0")
    grace.press("Tab")
    reset = panel.button("Reset: Reminders before a denial")
    reset.wait_for()
    web.create("silent")
    assert len(denials(turn(web, "silent", "Write a file.", write("<i>first.txt"))[-1])) == 1

    switch = panel.root.get_by_role("switch", name="Require a stated intent")
    switch.press("Space")
    expect(switch).not_to_be_checked()
    assert len(denials(turn(web, "silent", "Write another.", write("second.txt"))[-1])) == 1
    reset.click()
    expect(grace).to_have_value("1")

    panel.go("Activity")
    decision = panel.region("Latest decisions").get_by_role("listitem").filter(has_text="<i>first.txt")
    expect(decision.filter(has_text="Denied")).to_contain_text(
        re.compile("No stated intent.*Another conversation.*said")
    )
    panel.button("All counters").click()
    expect(panel.root.locator("dt:text-is('Intent: denied') + dd")).to_have_text("1")


def test_the_plugins_page_has_the_same_settings(panel):
    page = panel.page
    page.get_by_role("button", name="Plugins", exact=True).click()
    page.get_by_role("button", name="View Keeper").click()
    page.locator("[data-plugin-config]").get_by_role("switch", name="Keep the objective in view").click()
    until(lambda: not next(one for one in ask(panel.web, "settings")["knobs"] if "anchor" in one["name"])["value"])
    page.get_by_role("treeitem", name="Demo conversation").first.click()
    panel.root.wait_for()


def test_every_view_follows_the_theme_and_language_and_fits_the_narrowest_sidebar(panel):
    page, colours = panel.page, set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        page.wait_for_function(
            "dark => document.body.hasAttribute('data-ds-dark-theme') === dark", arg=scheme == "dark"
        )
        colours.add(panel.root.evaluate("root => getComputedStyle(root).color"))
    assert len(colours) == 2

    page.mouse.move(panel.root.bounding_box()["x"] - 1, 400)
    page.mouse.down()
    page.mouse.move(1000, 400, steps=3)
    page.mouse.up()
    until(lambda: panel.root.bounding_box()["width"] <= 300)
    panel.web.rpc("settings/update", ns="locale", patch={"preference": "zh"})
    for tabs, text in (
        (["文档"], "当前目标"),
        (["守卫", "动态"], "最近的判定"),
        (["设置"], "意图关卡"),
        (["历史"], "你的历史只保存在本机"),
    ):
        panel.go(*tabs)
        panel.shows(text)
        assert panel.overflows() == []
    page.keyboard.press("Home")
    panel.shows("当前目标")
