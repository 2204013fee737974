"""What every job starts from: the places, the settings, this device, and the vault once it is opened."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from dsh_keeper import places
from dsh_keeper.history.device import Device
from dsh_keeper.reports import Problem, UsageError
from dsh_keeper.settings import file as settings_file
from dsh_keeper.storage import disk
from dsh_keeper.storage.store import open_store

if TYPE_CHECKING:
    from dsh_keeper.history.access import Opened
    from dsh_keeper.history.conversations import History
    from dsh_keeper.vault.vault import Vault

Advance = Callable[[int], object]
Progress = Callable[[str, int], AbstractContextManager[Advance]]  # takes a label and a total in bytes
Ask = Callable[[str], str]  # asks a person for a passphrase


def no_progress(label: str, total: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda _: None)


class Context:
    """A long-lived process may keep one, and run one job at a time on it."""

    def __init__(
        self,
        *,
        store: str | Path | None = None,
        home: str | Path | None = None,
        key_file: str | Path | None = None,
        keeper_dir: Path | None = None,
        passphrase: str | None = None,
        new_passphrase: str | None = None,
        ask: Ask | None = None,
        progress: Progress = no_progress,
    ) -> None:
        self.keeper_dir = keeper_dir or places.keeper_dir()
        self.home = places.dsh_home(home)
        self.settings, self.settings_problems = settings_file.load(self.keeper_dir)
        self.default_store = self.keeper_dir / "vault"
        self.store = open_store(store or self.settings.store or self.default_store)
        key_file = key_file or self.settings.key_file
        self.key_file = places.absolute(key_file) if key_file else None
        self.passphrase, self.new_passphrase = passphrase, new_passphrase
        self.ask, self.progress = ask, progress
        self.opened: Opened | None = None
        self.resources = ExitStack()
        self._history: History | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.resources.close()

    def require_limits(self) -> None:
        """A late capture can be made up for. One of an excluded project, pushed to a remote, cannot be taken back."""
        if problem := next(filter(settings_file.hides_a_limit, self.settings_problems), None):
            cause = problem.message.removesuffix(" Defaults apply.")
            raise UsageError(problem.code, f"Capture and sync wait until the settings are corrected. {cause}")

    @cached_property
    def device(self) -> Device:
        return Device(self.keeper_dir, self.home)

    @property
    def store_is_ours(self) -> bool:
        """Whether the vault lies in keeper's own folder."""
        return self.store.path is not None and self.store.path.is_relative_to(self.keeper_dir)

    @property
    def notes(self) -> list[Problem]:
        """What was wrong with the settings, or with a vault of the original that had to be converted."""
        return [*self.settings_problems, *(self.opened.problems if self.opened else ())]

    def open(self, *, write: bool = False, create: bool = False) -> Opened:
        """The vault as it is now. `create` makes the default vault if there is none."""
        from dsh_keeper.history import access

        if self.opened and (self.opened.is_original or access.current_id(self.store) == self.opened.vault.id):
            self.opened.vault.refresh()
        else:
            self.opened = access.open_own(self, create=create)
        if write and self.opened.is_original:
            raise UsageError(
                "READ_ONLY_VAULT",
                f"{self.store.location} is a vault of dsh-history-keeper, which is only read. "
                f'Bring it in with `keeper import --from "{self.store.location}" --apply`.',
            )
        return self.opened

    def vault(self, *, write: bool = False, create: bool = False) -> Vault:
        return self.open(write=write, create=create).vault

    def history(self, *, write: bool = False, create: bool = False) -> History:
        """The conversations in the vault as it is now."""
        from dsh_keeper.history.conversations import History

        vault = self.vault(write=write, create=create)
        if self._history is None or self._history.vault is not vault:
            self._history = History(vault, None if self.opened and self.opened.is_original else self.keeper_dir)
            self.resources.callback(self._history.derived.save)
        return self._history

    def history_or_nothing(self) -> History:
        """For dry runs: where the default vault would be created, an empty one that exists only in memory."""
        from dsh_keeper.history import access
        from dsh_keeper.history.conversations import History
        from dsh_keeper.vault.vault import Vault

        if self.store.path == self.default_store and not access.holds_vault(self.store):
            return History(Vault(self.store, "none", b""))
        return self.history()

    @contextmanager
    def exclusively(self, purpose: str) -> Iterator[None]:
        """Keep other processes of this machine from doing the same work at once. Vaults themselves need no lock."""
        from filelock import FileLock

        disk.make_folder(self.keeper_dir / "locks")
        with FileLock(self.keeper_dir / "locks" / f"{purpose}.lock"):
            yield
