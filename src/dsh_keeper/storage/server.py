"""A store on an S3 or WebDAV server, through OpenDAL."""

from __future__ import annotations

import asyncio
import errno
import os
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

import opendal
from opendal import exceptions, layers

from dsh_keeper.reports import UsageError
from dsh_keeper.storage.disk import TEMPORARY_SUFFIX, Buffer, Turn
from dsh_keeper.storage.store import Entry

Result = TypeVar("Result")

RETRIES = 4
FIRST_RETRY_SECONDS = 0.25
TIMEOUT_SECONDS = 30.0
TRANSFER_TIMEOUT_SECONDS = 900.0  # one pack over a slow uplink
_WEBDAV = {"https": "https", "http": "http", "webdav": "https", "webdavs": "https", "dav": "http", "davs": "https"}


class ServerStore:
    path = None

    def __init__(self, url: str) -> None:
        parts = _split(url)
        self.location = url.rstrip("/")
        self._is_s3 = parts.scheme == "s3"
        self._credentials = (
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL"
            if self._is_s3
            else "WEBDAV_USERNAME and WEBDAV_PASSWORD"
        )
        options = _s3_options(parts) if self._is_s3 else _webdav_options(parts)
        with self._explained():
            plain = opendal.AsyncOperator("s3" if self._is_s3 else "webdav", **{k: v for k, v in options.items() if v})
        retry = layers.RetryLayer(max_times=RETRIES, min_delay=FIRST_RETRY_SECONDS, jitter=True)
        self._quick, self._patient = (
            plain.layer(layers.TimeoutLayer(timeout=seconds, io_timeout=seconds)).layer(retry)
            for seconds in (TIMEOUT_SECONDS, TRANSFER_TIMEOUT_SECONDS)
        )

    def entries(self, folder: str = "") -> list[Entry]:
        prefix, found = f"{folder}/" if folder else "", []

        async def listing() -> list[opendal.types.Entry]:
            return [entry async for entry in await self._quick.list(prefix or "/")]

        with suppress(FileNotFoundError):
            for entry in self._call(listing):
                facts, name = entry.metadata, entry.path.removeprefix(prefix).strip("/")
                if name:
                    modified = facts.last_modified.timestamp() if facts.last_modified else 0.0
                    found.append(Entry(name, facts.content_length, modified, facts.is_dir))
        return found

    def read(self, name: str, offset: int, size: int) -> bytes:
        return self._call(lambda: self._quick.read(name, offset=offset, size=size)) if size else b""

    def write(self, name: str, *parts: Buffer, turn: Turn | None = None) -> None:
        # An S3 object appears whole or not at all. A WebDAV server may show one that is still arriving.
        first = name if self._is_s3 else f"{name.rpartition('/')[0]}/{os.urandom(8).hex()}{TEMPORARY_SUFFIX}"
        self._call(lambda: self._patient.write(first, b"".join(parts)))
        if first != name:
            if turn:
                turn()
            self._call(lambda: self._quick.rename(first, name))

    def make_folder(self, name: str) -> None:
        """Writing a file makes its folders."""

    def delete(self, *names: str) -> None:
        for name in names:
            self._call(partial(self._quick.delete, name))

    def _call(self, request: Callable[[], Awaitable[Result]]) -> Result:
        """OpenDAL's blocking calls hold the GIL, which would stop parallel transfers, progress and Ctrl-C."""

        async def answer() -> Result:
            return await request()

        with self._explained():
            return asyncio.run(answer())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except exceptions.NotFound:
            raise FileNotFoundError(errno.ENOENT, "The server has no such file", self.location) from None
        except Exception as error:
            if not type(error).__module__.startswith("opendal"):
                raise
            # The full text can quote request headers and signed URLs.
            text = str(error)
            facts = re.findall(
                r"status: (\d{3})|code: \"(\w+)\"|(timeout|timed out|Connection refused|dns error|credential)", text
            )
            cause = ", ".join(dict.fromkeys("".join(fact) for fact in facts)) or type(error).__name__
            message = f"The server failed ({cause}). Check the address, the network, {self._credentials}"
            raise ConnectionError(errno.ECONNABORTED, message, self.location) from None


def _split(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise UsageError("BAD_REMOTE", "The address cannot be read as a URL. Check its spelling.") from None
    if "@" in parts.netloc or parts.query:
        raise UsageError(
            "BAD_REMOTE",
            "The address holds credentials or options, which would be stored and shown. Remove them, and set "
            "WEBDAV_USERNAME and WEBDAV_PASSWORD, or the AWS_ variables, instead.",
        )
    if not parts.netloc or parts.scheme not in ("s3", *_WEBDAV):
        raise UsageError("BAD_REMOTE", f"Cannot use {url}. Give a folder, s3://bucket/prefix or https://host/path.")
    return parts


def _s3_options(url: SplitResult) -> dict[str, str | None]:
    """OpenDAL reads the keys from the usual variables and profiles by itself."""
    get = os.environ.get
    return {
        "bucket": url.netloc,
        "root": url.path or "/",
        "endpoint": get("AWS_ENDPOINT_URL_S3") or get("AWS_ENDPOINT_URL"),
        "region": get("AWS_REGION") or get("AWS_DEFAULT_REGION") or "us-east-1",
        "enable_virtual_host_style": "true" if get("AWS_S3_ADDRESSING_STYLE") == "virtual" else None,
        "disable_ec2_metadata": "true",  # off EC2, probing for it only delays the message about missing keys
    }


def _webdav_options(url: SplitResult) -> dict[str, str | None]:
    get = os.environ.get
    return {
        "endpoint": f"{_WEBDAV[url.scheme]}://{url.netloc}",
        "root": unquote(url.path) or "/",
        "username": get("WEBDAV_USERNAME"),
        "password": get("WEBDAV_PASSWORD"),
        "token": get("WEBDAV_TOKEN"),
    }
