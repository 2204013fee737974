"""The same jobs in the words of keeper, restic and borg. Each tool keeps all its state in one folder."""

import shutil
import sys
from pathlib import Path

from corpora import RARE_WORD
from timing import Contender, run

PASSPHRASE = "a passphrase for the benchmark"


class Tool:
    def __init__(self, folder: Path, home: Path):
        self.folder, self.home = folder, home
        self.repository, self.out = folder / "repository", folder / "out"

    def start_afresh(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        run(self.init(), self.env)

    def clear_output(self):
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()

    def job(self, *commands, prepare=None):
        return Contender(list(commands), prepare or self.clear_output, self.env, None if prepare else self.out)


class Keeper(Tool):
    """With a generated key, or with `typed` a passphrase."""

    def __init__(self, folder, home, *, typed=False):
        super().__init__(folder, home)
        self.repository = folder / "keeper" / "vault"
        self.env = {"KEEPER_DIR": folder / "keeper", "DSH_HOME": home}
        self.env |= {"KEEPER_PASSPHRASE": PASSPHRASE} if typed else {}
        self._key = [] if typed else ["--key-file", folder / "key"]

    def command(self, *arguments):
        return [Path(sys.executable).with_name("keeper"), *arguments, *self._key]

    def init(self):
        return self.command("init")

    def snapshot(self, *, bare=False, **_):
        return self.command("snapshot", *["--no-secret-scan", "--no-attachments"] * bare)

    def verify(self):
        return self.command("verify")

    def restore(self):
        return self.command("restore", "--home", self.out)

    def listing(self, name):
        return self.command(name)

    def export(self):
        return [self.command("export", "--to", self.out)]

    def search(self):
        return [self.command("search", RARE_WORD)]


class Peer(Tool):
    def export(self):
        copy = self.out / "copy"
        return [["cp", "-r", self.repository, copy], ["sync", "-f", copy], self.verify(copy)]

    def search(self):
        return [self.restore(), ["rg", "-z", "-i", "--hidden", RARE_WORD, self.out]]


class Restic(Peer):
    @property
    def env(self):
        own = {"RESTIC_REPOSITORY": self.repository, "RESTIC_CACHE_DIR": self.folder / "cache"}
        return own | {"RESTIC_PASSWORD": PASSPHRASE}

    def init(self):
        return ["restic", "init"]

    def snapshot(self, **_):
        return ["restic", "backup", "--quiet", self.home]

    def verify(self, copy=None):
        return ["restic", "check", "--read-data", "--quiet", "--repo", copy or self.repository]

    def restore(self):
        return ["restic", "restore", "latest", "--quiet", "--target", self.out]

    def listing(self, _):
        return ["restic", "ls", "latest"]


class Borg(Peer):
    @property
    def env(self):
        own = {"BORG_REPO": self.repository, "BORG_BASE_DIR": self.folder / "base"}
        return own | {"BORG_PASSPHRASE": PASSPHRASE, "BORG_RELOCATED_REPO_ACCESS_IS_OK": "yes"}

    def init(self):
        return ["borg", "init", "--encryption", "repokey"]

    def snapshot(self, *, name="first", **_):
        return ["borg", "create", f"::{name}", self.home]

    def verify(self, copy=None):
        return ["borg", "check", "--verify-data", copy or self.repository]

    def restore(self):
        return ["borg", "extract", "::first"]

    def listing(self, _):
        return ["borg", "list", "::first"]
