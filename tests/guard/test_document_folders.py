import pytest

from dsh_keeper.dsh import documents
from dsh_keeper.reports import KeeperError
from dsh_keeper.settings.guard import GuardSettings
from rig.cli import codes, report

SETTINGS = GuardSettings()


@pytest.fixture
def own(tmp_path):
    (tmp_path / "work").mkdir()
    return documents.conversation_set(tmp_path / "work", "session-1", SETTINGS)


def refusal(action, *arguments):
    with pytest.raises(KeeperError) as caught:
        action(*arguments)
    return caught.value.code


def test_every_id_gets_a_portable_folder_of_its_own(own):
    ids = ["a", "A", "a/b", "a\\b", "a-b", "..", ".", "", "con", "a.", "_default", "会话", "对话", "x" * 999, "\ud800"]
    names = [documents.folder_name(session_id) for session_id in ids]
    assert len({name.casefold() for name in [*names, documents.DEFAULT_FOLDER]}) == len(ids) + 1
    assert all(own.path(name).parent == own.folder for name in names)
    assert own.folder == own.workspace / ".dsh-maintainer-doc-guard" / "session-1"


def test_nothing_is_created_until_a_document_is_written(own):
    assert (own.existing(), own.read("plan.md"), list(own.workspace.iterdir())) == ([], None, [])
    own.write("maintainer/README.md", b"notes")
    assert (own.existing(), own.read("maintainer/README.md")) == (["maintainer/README.md"], b"notes")


@pytest.mark.parametrize("name", ["../x.md", "/x.md", "a/../../x", "C:x", "a\\b", "", "nul.md", "a\0", "a.md "])
def test_a_name_cannot_leave_its_folder(own, name):
    assert refusal(own.write, name, b"x") == "BAD_DOCUMENT_NAME"


@pytest.mark.parametrize("linked", ["", "session-1", "session-1/plan.md"])
def test_a_link_is_not_followed(own, tmp_path, linked):
    outside = tmp_path / "outside"
    (outside / "session-1").mkdir(parents=True)
    (outside / "session-1/plan.md").write_bytes(b"private")
    link = own.folder.parent / linked
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(outside / linked)
    assert own.existing() == []
    assert refusal(own.read, "plan.md") == refusal(own.write, "plan.md", b"x") == "DOCUMENT_NOT_PLAIN"
    assert (outside / "session-1/plan.md").read_bytes() == b"private"


def test_a_document_has_a_size_limit_and_needs_its_workspace(own):
    assert refusal(own.write, "plan.md", bytes(documents.MAX_BYTES + 1)) == "DOCUMENT_TOO_LARGE"
    own.workspace.rmdir()
    assert refusal(own.write, "plan.md", b"x") == "NO_WORKSPACE"


def test_a_default_set_is_inherited_only_within_a_project(own):
    above = documents.default_set(own.workspace.parent, SETTINGS)
    above.write("plan.md", b"shared")
    assert documents.nearest_default_set(own.workspace, SETTINGS) is None
    (own.workspace.parent / ".git").mkdir()
    assert documents.nearest_default_set(own.workspace, SETTINGS) == above
    assert documents.nearest_default_set(own.workspace, GuardSettings(walk_up=0)) is None


@pytest.mark.parametrize("folder", ["..", "a/../..", "/etc", "C:\\docs", ""])
def test_the_documents_folder_stays_inside_the_workspace(folder):
    assert codes(report("config", "set", "guard.docsDir", folder, exits=2)) == {"BAD_SETTING"}
