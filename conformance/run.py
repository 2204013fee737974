"""Holds an implementation to the vault format: `python conformance/run.py [COMMAND ...]`, by default `keeper`.

The command is called as `COMMAND status|verify|restore --store VAULT --key-file FILE --home FOLDER`, and exits with 0
for success only. This script needs nothing but Python.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from hashlib import sha256
from pathlib import Path

REFERENCE = Path(__file__).resolve().with_name("reference")


class Trial:
    """A copy of the reference vault, and an empty home."""

    def __init__(self, command, folder):
        self.command, self.folder = command, folder
        self.vault, self.home = shutil.copytree(REFERENCE / "vault", folder / "vault"), folder / "home"

    def succeeds(self, action, key=REFERENCE / "passphrase.txt"):
        arguments = [*self.command, action, "--store", self.vault, "--key-file", key, "--home", self.home]
        with tempfile.TemporaryDirectory() as own:  # so that keeper remembers nothing, and touches nothing of yours
            environment = os.environ | {"KEEPER_DIR": own}
            return not subprocess.run(
                arguments, env=environment, stdin=subprocess.DEVNULL, capture_output=True
            ).returncode


def opens(trial):
    return trial.succeeds("status")


def verifies(trial):
    return trial.succeeds("verify")


def restores_byte_for_byte(trial):
    expected = json.loads((REFERENCE / "expected.json").read_bytes())
    return trial.succeeds("restore") and hashes(trial.home) == expected


def detects_an_altered_object(trial):
    for file in sorted(path for path in trial.vault.rglob("*") if path.is_file()):
        good = file.read_bytes()
        for at in (len(good) // 2, len(good) - 6):
            file.write_bytes(good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :])
            if trial.succeeds("verify"):
                return False
        file.write_bytes(good)
    return trial.succeeds("verify")


def refuses_a_wrong_passphrase(trial):
    wrong = trial.folder / "wrong.txt"
    wrong.write_text("not the passphrase\n")
    return not any(trial.succeeds(action, wrong) for action in ("status", "restore")) and not hashes(trial.home)


CHECKS = (opens, verifies, restores_byte_for_byte, detects_an_altered_object, refuses_a_wrong_passphrase)


def hashes(home):
    found = (path for part in ("sessions", "attachments") for path in sorted((home / part).rglob("*")))
    return {
        path.relative_to(home).as_posix(): sha256(path.read_bytes()).hexdigest() for path in found if path.is_file()
    }


def main(command):
    if not shutil.which(command[0]):
        sys.exit(f"{command[0]} is not on PATH. Give the command that runs the implementation.")
    failures = 0
    for check in CHECKS:
        with tempfile.TemporaryDirectory() as folder:
            passed = check(Trial(command, Path(folder)))
        print("ok    " if passed else "FAILED", check.__name__.replace("_", " "))
        failures += not passed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["keeper"]))
