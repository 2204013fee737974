"""The description and the sealed objects of a `dsh-history-keeper/store/1` folder. Nothing in it is trusted."""

from __future__ import annotations

import re
import stat
import unicodedata
from hashlib import sha256
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from msgspec import Meta, Struct, field

from dsh_keeper.reports import KeeperError

FORMAT = "dsh-history-keeper/store/1"
MAX_PLAIN_FILE_BYTES = 1 << 20
MAX_OBJECT_BYTES = 256 << 20
MAX_SCRYPT_BYTES = 512 << 20
_CIPHERS: dict[str, type[AESGCM | ChaCha20Poly1305]] = {"aes-256-gcm": AESGCM, "chacha20-poly1305": ChaCha20Poly1305}
_MAGIC = b"DKO1"
_KEY_CHECK = b"dsh-history-keeper/key-check/v1"

T = TypeVar("T")
Positive = Annotated[int, Meta(ge=1)]


class OriginalError(KeeperError):
    """Carries the code that the original gives this fault. The message is a clause, for its catcher to place."""


class Shape(Struct, rename="camel", frozen=True):
    """Base of what the original writes as JSON. Unknown fields are ignored."""


class Pointer(Shape, frozen=True):
    id: str
    cipher_sha256: str


class _Format(Shape, frozen=True):
    format: str = ""


class _Versions(_Format, frozen=True):
    min_reader: _Format | None = None


class _Kdf(Shape, frozen=True):
    salt: bytes
    r: Positive
    p: Positive
    n: Positive = field(name="N")
    alg: str = "scrypt"
    key_len: int = 32


class _KeyCheck(Shape, frozen=True):
    ciphertext: bytes


class Description(Shape, frozen=True):
    aead: str
    kdf: _Kdf
    key_check: _KeyCheck
    manifest: Pointer | None = None
    store_id: str | None = None
    device_id: str | None = None
    device_name: str | None = None


class Objects:
    def __init__(self, folder: Path, passphrase: str) -> None:
        self.folder = folder
        self.description = _describe(folder / "meta.json")
        if self.description.aead not in _CIPHERS:
            raise OriginalError("AEAD_UNAVAILABLE", f"it uses the unknown cipher {self.description.aead[:40]!r}")
        self._cipher = _CIPHERS[self.description.aead](_derive(self.description.kdf, passphrase))
        self.is_unlocked = self._unseal(self.description.key_check.ciphertext) == _KEY_CHECK

    def read(self, object_id: str, cipher_sha256: str, failure: str = "OBJECT_FAILED") -> bytes:
        if not re.fullmatch(r"[0-9a-f]{32}", object_id):
            raise OriginalError("BAD_OBJECT_ID", f"{object_id[:40]!r} is no object id")
        name = f"objects/{object_id}.bin"
        sealed = read_file(self.folder / name, MAX_OBJECT_BYTES, absent="MISSING_OBJECT")
        if sha256(sealed).hexdigest() != cipher_sha256:
            raise OriginalError("HASH_MISMATCH", f"{name} does not match its hash")
        if (plain := self._unseal(sealed)) is None:
            raise OriginalError(failure, f"{name} does not decrypt")
        return plain

    def _unseal(self, sealed: bytes) -> bytes | None:
        if not sealed.startswith(_MAGIC) or len(sealed) < 32:
            return None
        try:
            return self._cipher.decrypt(sealed[4:16], memoryview(sealed)[16:], None)
        except InvalidTag:
            return None


def read_file(path: Path, limit: int = MAX_PLAIN_FILE_BYTES, absent: str = "READ_FAILED") -> bytes:
    try:
        found = path.stat()
        if not stat.S_ISREG(found.st_mode) or found.st_size > limit:
            raise OriginalError("READ_FAILED", f"{path.name} is not a file of at most {limit >> 20} MiB")
        return path.read_bytes()
    except OSError as error:
        code = absent if isinstance(error, FileNotFoundError) else "READ_FAILED"
        raise OriginalError(code, f"{path.name} cannot be read ({error.strerror})") from None


def parse(data: bytes, shape: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=shape)
    except msgspec.ValidationError as error:
        raise OriginalError("BAD_FORMAT", f"{what} has an unexpected shape ({error})") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise OriginalError("BAD_JSON", f"{what} is not JSON") from None


def _describe(path: Path) -> Description:
    data = read_file(path)
    versions = parse(data, _Versions, path.name)
    for declared in (versions.format, versions.min_reader.format if versions.min_reader else ""):
        if re.search(r"/(?:[2-9]|[1-9][0-9]+)$", declared[-40:]):
            raise OriginalError(
                "FORMAT_TOO_NEW", f"it needs a reader of {declared[:60]!r}, and keeper reads {FORMAT!r}"
            )
    if versions.format != FORMAT:
        raise OriginalError("BAD_FORMAT", f"its format is {versions.format[:60]!r}, not {FORMAT!r}")
    return parse(data, Description, path.name)


def _derive(kdf: _Kdf, passphrase: str) -> bytes:
    is_sound = (
        kdf.alg == "scrypt" and kdf.key_len == 32 and kdf.n.bit_count() == 1 and 1 < kdf.n.bit_length() <= 16 * kdf.r
    )
    if not is_sound or 128 * kdf.n * kdf.r * kdf.p > MAX_SCRYPT_BYTES:
        raise OriginalError("BAD_FORMAT", f"its key derivation is not scrypt within {MAX_SCRYPT_BYTES >> 20} MiB")
    secret = unicodedata.normalize("NFKC", passphrase).encode(errors="replace")
    return Scrypt(kdf.salt, kdf.key_len, kdf.n, kdf.r, kdf.p).derive(secret)
