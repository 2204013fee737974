"""`keeper config`, and the settings file as people write it."""

import pytest

from rig.cli import codes, keeper, report

WRITTEN = '# Mine.\ndeviceName = "书房"  # upstairs\n\n[guard.gate]\ndryRun = true\n'


@pytest.fixture
def file(tmp_path):
    (tmp_path / "keeper").mkdir()
    return tmp_path / "keeper" / "settings.toml"


def value_of(key):
    return report("config", "get", key)["settings"][key]


def test_listing_shows_the_defaults_and_writes_nothing(tmp_path):
    lines = keeper("config", "list").out.splitlines()
    assert {"snapshotMinIntervalMs = 30000", 'onSecret = "flag"', "guard.gate.dryRun = false"} <= set(lines)
    assert not (tmp_path / "keeper").exists()


@pytest.mark.parametrize(
    ("key", "words", "value"),
    [
        ("capture", ["False"], False),
        ("debounceMs", ["0"], 0),
        ("deviceName", ["007"], "007"),
        ("deviceName", ['my "old" \\ 电脑'], 'my "old" \\ 电脑'),
        ("guard.nudge.afterSteps", ["5"], 5),
        ("secretScanAllow", ["bearer", "aws-key"], ["bearer", "aws-key"]),
        ("secretScanAllow", ['["bearer"]'], ["bearer"]),
        ("guard.docs", ["[]"], []),
        ("excludeProjects", ["~/clients", "C:\\work"], ["~/clients", "C:\\work"]),
    ],
)
def test_a_setting_is_set_and_unset(key, words, value):
    default = value_of(key)
    report("config", "set", key, *words)
    assert value_of(key) == value != default
    report("config", "unset", key)
    assert value_of(key) == default


def test_a_relative_path_is_stored_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for key in ("store", "keyFile", "excludeProjects"):
        report("config", "set", key, "here")
    assert [value_of("store"), value_of("keyFile"), *value_of("excludeProjects")] == [str(tmp_path / "here")] * 3


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["set", "debounceMs", "soon"], "debounceMs"),
        (["set", "debounceMs", "-1"], "debounceMs"),
        (["set", "debounceMs", "9" * 30], "debounceMs"),
        (["set", "capture", "maybe"], "capture"),
        (["set", "onSecret", "ignore"], "onSecret"),
        (["set", "guard.docs", "../plan.md"], "guard.docs"),
        (["set", "secretScanAllow", '["bearer"'], "secretScanAllow"),
        (["set", "deviceName", "two", "words"], "quotes"),
        (["set", "store", "https://me:hunter2@127.0.0.1/vault"], "credentials"),
        (["set", "debounce", "1"], "Did you mean debounceMs?"),
        (["get", "guard"], "no setting guard"),
        (["unset", "nothing"], "keeper config list"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(file, words, named):
    file.write_bytes(WRITTEN.encode())
    result = keeper("config", *words)
    assert (result.code, result.out, file.read_bytes()) == (2, "", WRITTEN.encode())
    assert named in result.err
    assert "hunter2" not in result.err


@pytest.mark.parametrize("saved", [WRITTEN, "\ufeff" + WRITTEN, WRITTEN.replace("\n", "\r\n"), WRITTEN.rstrip()])
def test_a_file_from_any_editor_is_read_and_keeps_its_comments(file, saved):
    file.write_bytes(saved.encode())
    report("config", "set", "debounceMs", "7")
    report("config", "set", "guard.enabled", "false")
    listed = report("config", "list")
    assert listed["problems"] == []
    keys = ("deviceName", "guard.gate.dryRun", "debounceMs", "guard.enabled")
    assert [listed["settings"][key] for key in keys] == ["书房", True, 7, False]
    assert all(comment in file.read_text(encoding="utf-8") for comment in ("# Mine.", "# upstairs"))


@pytest.mark.parametrize("line", ['debounceMs = "soon"', "debounceMS = 1", 'store = "vault"', "guard = 1"])
def test_a_bad_line_is_reported_with_its_key_and_the_others_hold(file, line):
    file.write_text(f'{line}\ndeviceName = "study"\n')
    key, listed = line.split()[0], report("config", "list")
    [problem] = listed["problems"]
    assert f" {key}" in problem["message"]
    assert listed["settings"]["deviceName"] == "study"
    assert report("config", "unset", key)["problems"] == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [(WRITTEN.encode("utf-16"), "UTF-8"), (b'store = "C:\\Users\\me"', "line 1"), (b"#" * (2 << 20), "1 MiB")],
    ids=["utf-16", "backslashes", "huge"],
)
def test_a_file_that_cannot_be_read_is_reported_and_never_overwritten(file, content, cause):
    file.write_bytes(content)
    [problem] = report("config", "list")["problems"]
    assert cause in problem["message"]
    assert codes(report("config", "set", "capture", "false", exits=2)) == {"BAD_SETTINGS_FILE"}
    assert file.read_bytes() == content
