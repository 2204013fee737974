"""Finding the key, and opening a vault with it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from dsh_keeper.history.context import Context
from dsh_keeper.reports import KeeperError, Problem, UsageError
from dsh_keeper.storage.store import Store, open_store
from dsh_keeper.vault import identity, lifecycle
from dsh_keeper.vault.vault import Vault

MIN_PASSPHRASE_CHARS = 8
MAX_KEY_FILE_BYTES = 64 << 10
NEW_PASSPHRASE_VARIABLE = "KEEPER_NEW_PASSPHRASE"
STORED_KEY = "this machine's stored key"


class Secret(NamedTuple):
    text: str
    source: str
    path: Path | None = None

    def __repr__(self) -> str:
        return f"<secret from {self.source}>"


class Opened(NamedTuple):
    vault: Vault
    secret: Secret
    slot: str
    is_original: bool = False
    problems: tuple[Problem, ...] = ()


def stored_key_path(keeper_dir: Path, vault_id: str) -> Path:
    return keeper_dir / "keys" / f"{vault_id}.key"


def read_key_file(path: Path, source: str | None = None) -> Secret:
    """Its first line. A BOM, CRLF and blanks around it make no difference."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_KEY_FILE_BYTES + 1)
        lines = data.decode("utf-8-sig").strip().splitlines()
    except FileNotFoundError:
        raise UsageError("NO_KEY", f"The key file {path} does not exist. Check its path.") from None
    except UnicodeError:
        lines = ["\0"]
    if len(data) > MAX_KEY_FILE_BYTES or not lines:
        raise UsageError("BAD_KEY_FILE", f"The key file {path} is empty or over 64 KiB. Put the key on its first line.")
    if "\0" in lines[0]:
        raise UsageError("BAD_KEY_FILE", f"The key file {path} is not UTF-8 text (UTF-16?). Save it as UTF-8.")
    return Secret(lines[0].strip(), source or f"the key file {path}", path)


def given_secret(ctx: Context) -> Secret | None:
    """The key that the user supplied for this run."""
    if ctx.key_file:
        return read_key_file(ctx.key_file)
    return typed_secret(ctx)


def typed_secret(ctx: Context) -> Secret | None:
    if ctx.passphrase:
        return Secret(ctx.passphrase, "the passphrase entered")
    variable = ctx.settings.passphrase_env
    return Secret(os.environ[variable], variable) if os.environ.get(variable) else None


def stored_secret(ctx: Context, vault_id: str) -> Secret | None:
    path = stored_key_path(ctx.keeper_dir, vault_id)
    return read_key_file(path, STORED_KEY) if path.exists() else None


def new_passphrase(ctx: Context, purpose: str) -> str | None:
    """A passphrase to set, or None if there is nobody to ask."""
    chosen = ctx.new_passphrase or os.environ.get(NEW_PASSPHRASE_VARIABLE)
    if not chosen and ctx.ask:
        chosen = ctx.ask(f"{purpose}: ")
        check_strength(chosen)
        if ctx.ask("The same again: ") != chosen:
            raise UsageError("PASSPHRASE_MISMATCH", "The two passphrases differ. Nothing was changed; try again.")
    if chosen:
        check_strength(chosen)
    return chosen or None


def check_strength(passphrase: str) -> None:
    if len(passphrase.strip()) < MIN_PASSPHRASE_CHARS:
        message = f"The passphrase is too short. Use {MIN_PASSPHRASE_CHARS} characters or more, best several words."
        raise UsageError("WEAK_PASSPHRASE", message)


def current_id(store: Store) -> str | None:
    return next(iter(identity.find_vaults(store)), None)


def holds_original(store: Store) -> bool:
    return store.path is not None and (store.path / "meta.json").is_file()


def holds_vault(store: Store) -> bool:
    return holds_original(store) or current_id(store) is not None


def open_own(ctx: Context, *, create: bool) -> Opened:
    """Open the context's vault. A key that was given and is wrong is an error, whatever else would open it."""
    if create and ctx.store.path == ctx.default_store and not holds_vault(ctx.store):
        from dsh_keeper.history.init import create_vault

        with ctx.exclusively("identity"):
            if not holds_vault(ctx.store):
                return create_vault(ctx)
    if not holds_vault(ctx.store):
        raise no_vault(ctx)
    vault_id = current_id(ctx.store)
    secret = given_secret(ctx) or (stored_secret(ctx, vault_id) if vault_id else key_beside_original(ctx.store))
    opened = open_store_with(ctx, ctx.store, [secret], ask=secret is None)
    if create and not opened.is_original and not lifecycle.is_finished(opened.vault):
        lifecycle.write_small_files(opened.vault)
    return opened


def no_vault(ctx: Context) -> UsageError:
    from dsh_keeper.history.init import original_hint

    if (inner := vault_within(ctx.store.location)).location != ctx.store.location:
        return UsageError("NO_VAULT", f'The vault lies one folder down. Give --store "{inner.location}".')
    advice = (
        "Create one with `keeper init` or `keeper snapshot`, or join another machine's with `keeper sync REMOTE`."
        if ctx.store.path == ctx.default_store
        else "Check the path and that its disk is connected, or create one there with `keeper init --store`."
    )
    return UsageError("NO_VAULT", f"There is no vault in {ctx.store.location}. {advice} {original_hint(ctx)}".strip())


def every_secret(ctx: Context, vault_id: str | None) -> Iterator[Secret | None]:
    """For commands that open two vaults, where the key given may be meant for either."""
    yield read_key_file(ctx.key_file) if ctx.key_file and (ctx.key_file.exists() or holds_vault(ctx.store)) else None
    yield stored_secret(ctx, vault_id) if vault_id else None
    yield typed_secret(ctx)


def open_own_leniently(ctx: Context) -> Opened | None:
    """The context's vault, if there is one, with whichever key fits."""
    vault_id = current_id(ctx.store)
    if vault_id and (ctx.opened is None or ctx.opened.vault.id != vault_id):
        ctx.opened = open_store_with(ctx, ctx.store, every_secret(ctx, vault_id))
    return ctx.open(write=True) if holds_vault(ctx.store) else None


def open_other(ctx: Context, store: Store, key_file: Path | None, option: str) -> Opened:
    """A vault that is not the context's. A `key_file` that was given for it is the only key tried."""
    if key_file:
        return open_store_with(ctx, store, [read_key_file(key_file)], ask=False, option=option)
    vault_id = current_id(store)
    if vault_id and ctx.opened and vault_id == ctx.opened.vault.id:
        return ctx.opened._replace(vault=Vault(store, vault_id, ctx.opened.vault.master_key).refresh())
    second = os.environ.get(NEW_PASSPHRASE_VARIABLE) if ctx.opened else None  # the usual one is taken by our own
    last = Secret(second, NEW_PASSPHRASE_VARIABLE) if second else None
    secrets = chain([key_beside_original(store)], every_secret(ctx, vault_id), [last])
    return open_store_with(ctx, store, secrets, option=option)


def vault_within(location: str | Path) -> Store:
    """A vault, or the one inside a folder that `export` or the original's guide made."""
    store = open_store(location)
    if store.path and not holds_vault(store):
        inner = (open_store(store.path / name) for name in ("vault", "keeper-vault", "keeper-transfer/vault"))
        return next(filter(holds_vault, inner), store)
    return store


def open_store_with(
    ctx: Context, store: Store, secrets: Iterable[Secret | None], *, ask: bool = True, option: str = "--key-file"
) -> Opened:
    """Open what a store holds with the first secret that fits, else with one that a person types."""
    vault_id, tried = current_id(store), []
    for secret in _then_ask(ctx, store, secrets, ask=ask):
        if secret in tried:
            continue
        tried.append(secret)
        if vault_id is None:
            if opened := _open_original(ctx, store, secret):
                return opened
        elif found := lifecycle.open_vault(store, vault_id, secret.text):
            return Opened(found[0], secret, found[1])
    advice = _key_advice(ctx, option)
    if vault_id and ctx.opened and identity.outlives(vault_id, ctx.opened.vault.id):
        advice += " If its key was rotated on another machine, only the new one opens it."
    if not tried:
        raise UsageError("NO_KEY", f"This machine has no key for the vault in {store.location}. {advice}")
    sources = " or ".join(secret.source for secret in tried)
    raise KeeperError("WRONG_PASSPHRASE", f"Wrong passphrase: {sources} does not open {store.location}. {advice}")


def _key_advice(ctx: Context, option: str) -> str:
    if ctx.key_file and option == "--key-file":
        return "Give the right file with --key-file, or change the setting keyFile if that names this one."
    is_taken = ctx.opened is not None and ctx.opened.secret == typed_secret(ctx)
    variable = NEW_PASSPHRASE_VARIABLE if is_taken else ctx.settings.passphrase_env
    return f"Set {variable} to its passphrase, or give {option}."


def _then_ask(ctx: Context, store: Store, secrets: Iterable[Secret | None], *, ask: bool) -> Iterator[Secret]:
    yield from filter(None, secrets)
    if ask and ctx.ask:
        yield Secret(ctx.ask(f"Passphrase for {store.location}: "), "the passphrase typed")


def key_beside_original(store: Store) -> Secret | None:
    """The original kept its key next to its vault."""
    if store.path is None or not holds_original(store):
        return None
    usual = (Path(f"{store.path}.key"), store.path.parent / "keeper" / "passphrase.txt")
    return next((read_key_file(path) for path in usual if path.is_file()), None)


def _open_original(ctx: Context, store: Store, secret: Secret) -> Opened | None:
    from dsh_keeper.history.original import open_original

    assert store.path is not None
    try:
        vault, problems = ctx.resources.enter_context(open_original(store.path, secret.text))
    except KeeperError as error:
        if error.code == "WRONG_PASSPHRASE":
            return None
        raise
    return Opened(vault, secret, "", True, tuple(problems))
