import pytest
from ruamel.yaml import YAML

from dsh_keeper.plugin.patch import Patch
from dsh_keeper.reports import KeeperError

OURS = {"insert": [{"id": "dsh-keeper", "name": "./profiles/.plugins/dsh-keeper/index.js"}]}
USERS = """\
# my settings
- id:   llm   # spaced oddly
  config: &shared
    apiKey: !!js process.env.MY_KEY
    greeting: "你好"
    prompt: |
      - insert: not a row

- {id: other, config: *shared}
# the end
"""


def rows(path):
    return YAML().load(path.read_text(encoding="utf-8-sig"))


@pytest.mark.parametrize(
    "text",
    [
        USERS,
        USERS.replace("\n", "\r\n"),
        "\ufeff" + USERS,
        "---\n" + USERS + "...\n",
        "  - id: indented\n    disabled: true\n",
        '[{"id": "flow", "disabled": true}]',
        "[\n  {id: flow},  # why\n]\n",
        "# nothing yet\n[]\n",
    ],
)
def test_the_users_rows_tags_and_comments_keep_their_bytes(tmp_path, text):
    path = tmp_path / "cordis.patch.yml"
    path.write_bytes(text.encode())
    before = len(rows(path))
    assert [Patch(tmp_path).add_row(), Patch(tmp_path).add_row()] == [True, False]
    assert OURS in rows(path)
    assert len(rows(path)) == before + 1
    assert [Patch(tmp_path).remove_row(), Patch(tmp_path).remove_row()] == [True, False]
    assert path.read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (None, None),
        ("", None),
        ("[]", None),
        ("# only a comment", "# only a comment\n[]\n"),
        ("- id: no-newline", "- id: no-newline\n"),
    ],
)
def test_what_is_left_is_a_file_that_the_host_boots_with(tmp_path, text, left):
    path = tmp_path / "cordis.patch.yml"
    if text is not None:
        path.write_text(text)
    Patch(tmp_path).add_row()
    assert OURS in rows(path)
    Patch(tmp_path).remove_row()
    assert (path.read_text() if path.exists() else None) == left


def test_entries_and_comments_that_the_user_added_beside_ours_stay(tmp_path):
    path = tmp_path / "cordis.patch.yml"
    Patch(tmp_path).add_row()
    path.write_text(path.read_text() + "    # mine\n    - id: mine\n      name: ./mine.js\n")
    Patch(tmp_path).remove_row()
    assert path.read_text() == "- insert:\n    # mine\n    - id: mine\n      name: ./mine.js\n"


def test_a_linked_file_stays_linked(tmp_path):
    (real := tmp_path / "dotfile.yml").write_text("[]\n")
    (link := tmp_path / "cordis.patch.yml").symlink_to(real)
    Patch(tmp_path).add_row()
    assert OURS in rows(real)
    Patch(tmp_path).remove_row()
    assert link.is_symlink()
    assert rows(link) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"- id: a\n  key: [hunter2\n", "not valid YAML at line 3"),
        (b"id: hunter2\n", "not a list"),
        ("- id: hunter2\n".encode("utf-16"), "UTF-8"),
        (b"#" * (2 << 20), "larger than 1 MiB"),
    ],
    ids=["syntax", "shape", "encoding", "size"],
)
def test_a_file_that_cannot_be_read_is_refused_without_quoting_it(tmp_path, content, cause):
    (tmp_path / "cordis.patch.yml").write_bytes(content)
    with pytest.raises(KeeperError, match=cause) as caught:
        Patch(tmp_path)
    assert "hunter2" not in str(caught.value)
