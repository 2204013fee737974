"""One machine: a DSH home, a project folder and a keeper folder of its own."""

import os
import shutil
from pathlib import Path
from unittest import mock

from rig import cli
from rig.logs import Log, files_of

PASSPHRASE = "correct horse battery"
NEW = {"KEEPER_NEW_PASSPHRASE": PASSPHRASE}
KNOWN = {"KEEPER_PASSPHRASE": PASSPHRASE}


class Device:
    def __init__(self, folder, project=None):
        self.folder = Path(folder)
        self.home, self.keeper_dir = self.folder / "dsh", self.folder / "keeper"
        self.project = Path(project or self.folder / "project")
        self.store = self.keeper_dir / "vault"
        self.project.mkdir(parents=True, exist_ok=True)
        self.env = {"DSH_HOME": str(self.home), "KEEPER_DIR": str(self.keeper_dir)}

    def keeper(self, *arguments, env=None):
        with mock.patch.dict(os.environ, self.env | (env or {})):
            return cli.keeper(*arguments)

    def report(self, *arguments, exits=0, env=None):
        with mock.patch.dict(os.environ, self.env | (env or {})):
            return cli.report(*arguments, exits=exits)

    def start(self, session, *prompts, **options):
        """Write a new conversation with a turn for each prompt."""
        log = Log(session, self.project, **options)
        for prompt in prompts:
            log.say(prompt)
        return log.write(self.home)

    def path(self, session):
        (path,) = self.home.glob(f"sessions/*/{session}/session*.jsonl*")
        return path

    def log(self, session):
        return Log.read(self.path(session))

    def say(self, session, prompt):
        return self.log(session).say(prompt).write(self.home)

    def sessions(self):
        return sorted(path.name for path in self.home.glob("sessions/*/*"))

    def files(self):
        """What a restore must bring back."""
        return files_of(self.home, only=("sessions", "attachments"))

    def wipe(self):
        shutil.rmtree(self.home)

    def packs(self):
        """Oldest first."""
        return sorted(self.store.glob("*/packs/*.pack"), key=lambda path: path.stat().st_mtime_ns)
