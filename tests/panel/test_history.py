"""The History view and its set-up form in a real browser, beside a second machine. Set-up comes first."""

import json
import re
import time
from types import SimpleNamespace

import psutil
import pytest
from playwright.sync_api import expect

from dsh_keeper.settings.file import update
from rig.device import NEW, PASSPHRASE, Device
from rig.logs import Log, events_of, files_of
from rig.panel import Panel, ask, finished
from rig.plugin import Machine
from rig.tokens import github_token
from rig.web import Web

MISTYPED = "correct horse staple"
MARKUP = '<img src="/from-html" onerror="window.ran = 1">'


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder, yesterday = tmp_path_factory.mktemp("history"), int(time.time() - 86_400) * 1000
    office, remote = Device(folder / "office"), folder / "remote"
    update(office.keeper_dir, {"deviceName": "office"})
    Log("abroad", folder / "absent/shop", created=yesterday).say("Fix the basket", f"**Fixed.** {MARKUP}").write(
        office.home
    )
    Log("leaky", office.project, created=yesterday).say("Deploy it").say(f"Use {github_token()}").write(office.home)
    trunk = Log("forked", office.project, created=yesterday).say("Choose a colour")
    trunk.copy().say("Make it green").write(office.home)
    office.report("snapshot")
    trunk.copy(later=5000).say("Make it blue").write(office.home)
    office.report("sync", remote, env=NEW)
    settings = {"deviceName": "laptop", "debounceMs": 50, "snapshotMinIntervalMs": 0}
    with Machine(folder / "laptop", settings=settings) as machine, Web(machine) as web, web.browser() as page:
        yield SimpleNamespace(folder=folder, remote=remote, machine=machine, panel=Panel(web, page, "Plan the week."))


@pytest.fixture
def panel(world):
    panel = world.panel
    panel.go("Documents", "History")
    panel.search("")
    yield panel
    assert panel.errors == []


@pytest.fixture
def connected(world, panel):
    """So that each later test also runs alone."""
    if not ask(panel.web, "history", session=panel.session)["remotes"]:
        finished(panel.web, "task/connect", remote=str(world.remote), passphrase=PASSPHRASE, again=PASSPHRASE)
    return panel


def test_set_up_joins_a_remote_and_leaves_the_passphrase_nowhere(world, panel):
    web, page, form = panel.web, panel.page, panel.root.get_by_role("form", name="Set-up")
    fields = [form.get_by_label(label) for label in ("Recovery passphrase", "The same again")]
    console, bodies = [], []
    page.on("request", lambda request: bodies.append(request.post_data))
    page.on("console", lambda message: console.append(message.text))

    def submit(*passphrases):
        for field, passphrase in zip(fields, passphrases, strict=True):
            expect(field).to_have_attribute("type", "password")
            field.fill(passphrase)
        panel.button("Connect and sync").click()

    assert "History tab has a masked field" in web.command(panel.session, "/keeper init")["text"]
    expect(form).to_contain_text("Your history is only on this machine")
    form.get_by_label("Remote").fill(str(world.remote))
    submit(PASSPHRASE, MISTYPED)
    panel.shows("The two passphrases differ")
    submit(MISTYPED, MISTYPED)
    panel.shows("this passphrase does not open")
    expect(fields[0]).to_have_value("")
    submit(PASSPHRASE, PASSPHRASE)
    panel.shows("Set-up is saved")
    expect(form).to_have_count(0)
    expect(panel.region("Backup and sync")).to_contain_text(re.compile(f"{re.escape(str(world.remote))}Synced"))

    web.say(panel.session, "Carry on.")
    assert finished(web, "task/start", name="snapshot")["state"] == "done"
    processes = psutil.Process(web.process.pid).children(recursive=True)
    places = {
        "files": [*files_of(world.folder).values(), *files_of(world.machine.scratch).values()],
        "logs": [events_of(path) for path in world.machine.home.glob("sessions/*/*/session*.jsonl*")],
        "model": [request.body for request in web.model.steps()],
        "browser": [page.context.storage_state(indexed_db=True), page.evaluate("({...sessionStorage})")],
        "page": [page.content(), page.url, console],
        "urls": panel.urls,
        "processes": [process.as_dict(["cmdline", "environ"]) for process in processes],
        "answers": [ask(web, "task"), web.output],
        "bodies": bodies,
    }
    assert all(places.values())
    assert [name for name, found in places.items() if re.search(r"correct\W*(20)?horse", repr(found))] == ["bodies"]


def test_the_overview_shows_protection_totals_and_activity_by_device(connected):
    panel = connected
    panel.web.command(panel.session, "/keeper sync")
    expect(panel.region("This conversation")).to_contain_text(re.compile("is protectedSince .*has a second copy"))
    for label, value in (("Conversations", "4"), ("Archived branches", "1")):
        expect(panel.root.locator(f"dt:text-is('{label}') + dd")).to_have_text(value)
    chart = panel.region("Conversations by day")
    expect(chart.get_by_role("img", name="office: 3")).to_have_count(1)
    expect(chart.get_by_role("img", name="laptop: 1").first).to_be_visible()
    panel.button("With branches").click()
    expect(panel.region("Conversations").get_by_role("listitem")).to_have_text(
        [re.compile("Choose a colour2 branches")]
    )
    panel.button("From other machines").click()
    expect(panel.region("Conversations").get_by_role("listitem")).to_have_count(3)


def test_the_three_jobs_report_how_they_ended_and_an_absent_remote_is_shown(world, connected):
    panel = connected
    for name, ending in (("Snapshot", "snapshot is complete"), ("Verify", "vault is sound."), ("Sync", "is in step")):
        panel.button(name).click()
        expect(panel.region("Backup and sync").get_by_role("status")).to_contain_text(ending)
    unplugged = world.remote.rename(world.folder / "unplugged")
    panel.button("Sync").click()
    panel.shows("something was left out")
    expect(panel.region("Backup and sync").get_by_role("listitem")).to_contain_text("has no vault now")
    unplugged.rename(world.remote)


def test_a_further_remote_needs_no_passphrase(world, connected):
    panel, form = connected, connected.root.get_by_role("form", name="Set-up")
    panel.button("Add a remote").click()
    form.get_by_label("Remote").fill(str(world.folder / "stick"))
    panel.button("Connect and sync").click()
    expect(form).to_have_count(0)
    expect(panel.region("Backup and sync").get_by_role("listitem")).to_have_count(2)


def test_a_job_goes_on_when_the_view_is_left_and_shows_how_far_it_is(world, connected):
    panel = connected
    finished(panel.web, "task/start", name="verify")
    workers = world.machine.python(panel.web.process).children(recursive=True)
    verifier = max(workers, key=psutil.Process.create_time)
    verifier.suspend()  # stands in for a vault that takes long
    try:
        panel.button("Verify").click()
        panel.shows("Checking every byte…")
        panel.go("Guard", "History")
        panel.button("Snapshot").click()
        panel.shows("Another job is still running")
        halfway = ask(panel.web, "task") | {"progress": {"label": "Verifying", "done": 5, "total": 10}}
        with panel.page.route(re.compile("route=task$"), lambda route: route.fulfill(json=halfway)):
            expect(panel.root.get_by_role("progressbar")).to_have_js_property("position", 0.5)
    finally:
        verifier.resume()
    panel.shows("The vault is sound.")


def test_secrets_are_listed_and_masked_in_the_transcript(connected):
    panel = connected
    panel.button("Conversations that hold a secret: 1").click()
    expect(panel.region("Secrets")).to_contain_text("ghp_••••••••")
    panel.region("Secrets").get_by_role("button", name="Deploy it").click()
    expect(panel.region("Transcript")).to_contain_text(re.compile("Use .*github"))
    assert github_token()[4:12] not in panel.page.content()


def test_search_leads_to_a_transcript_whose_text_stays_text(connected):
    panel = connected
    panel.search("nowhere said")
    panel.shows("Nothing in the vault matches")
    panel.search("onerror")
    expect(panel.root.locator("mark")).to_have_text(["onerror"])
    panel.row("Fix the basket").press("Enter")
    hit = panel.region("Transcript").locator("[aria-current=true]")
    expect(hit).to_have_text(f"Fixed. {MARKUP}")
    expect(hit.locator("strong")).to_have_text("Fixed.")
    assert (panel.root.locator("img").count(), panel.page.evaluate("window.ran")) == (0, None)
    panel.page.keyboard.press("Escape")
    expect(panel.row("Fix the basket")).to_be_focused()


def test_an_archived_branch_opens_as_a_conversation_of_its_own(world, connected):
    panel = connected
    before = {path: path.read_bytes() for path in world.machine.home.glob("sessions/*/forked/*.zstd")}
    panel.search("Make it green")
    panel.row("Archived").click()
    panel.button("Open here").click()
    panel.root.wait_for(state="hidden")
    panel.page.get_by_text("Make it green", exact=True).locator("visible=true").wait_for()
    assert len(before) == 1
    assert {path: path.read_bytes() for path in before} == before
    panel.open()


def test_a_conversation_of_another_machine_asks_for_its_folder_and_can_be_continued(world, connected):
    panel, here = connected, world.folder / "shop here"
    here.mkdir()
    panel.search("basket")
    panel.row("Fix the basket").first.click()
    panel.button("Open here").click()
    dialog = panel.page.get_by_role("dialog", name="Open here")
    expect(dialog).to_contain_text(str(world.folder / "absent/shop"))
    field = dialog.get_by_label("Folder on this machine")
    expect(field).to_be_focused()
    field.fill(str(world.folder / "mistyped"))
    field.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("There is no such folder")
    field.fill(str(here))
    field.press("Enter")
    panel.root.wait_for(state="hidden")
    panel.page.get_by_role("treeitem", name="Fix the basket", selected=True).wait_for()
    assert panel.web.sessions()["abroad"]["cwd"] == str(here)
    panel.web.say("abroad", "And the checkout?")
    assert "Fix the basket" in json.dumps(panel.web.model.steps()[-1].body)
    panel.open()


def test_a_conversation_that_the_page_has_not_listed_yet_opens_too(world, connected):
    panel = connected
    Log("unlisted", world.machine.cwd).say("Written by another profile").write(world.machine.home)
    finished(panel.web, "task/start", name="snapshot")
    panel.search("another profile")
    panel.row("Written by another profile").first.click()
    panel.button("Open here").click()
    panel.root.wait_for(state="hidden")
    panel.page.get_by_role("treeitem", name="Written by another profile", selected=True).wait_for()
    panel.open()
