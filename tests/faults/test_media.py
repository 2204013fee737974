"""Sticks, servers and clocks as they really are."""

import errno
import os
import shutil
import threading
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from unittest import mock

import pytest

from dsh_keeper.dsh import layout
from dsh_keeper.storage import server
from dsh_keeper.storage.folder import FolderStore
from dsh_keeper.storage.store import open_store
from dsh_keeper.threads import in_parallel
from dsh_keeper.vault import pack
from rig import faults, servers
from rig.cli import codes
from rig.device import KNOWN, NEW
from rig.logs import files_of


def refuse(number):
    def call(*_, **__):
        raise OSError(number, os.strerror(number))

    return call


def test_a_stick_needs_no_links_permissions_case_or_large_files(a, b, tmp_path, monkeypatch):
    for name in ("link", "symlink", "chmod", "fchmod", "chown", "utime"):
        monkeypatch.setattr(os, name, refuse(errno.EPERM), raising=False)
    a.start("s", "one"), a.report("snapshot")
    a.report("export", "--to", tmp_path / "stick", env=NEW)
    names = [part for path in (tmp_path / "stick/vault").rglob("*") for part in path.relative_to(tmp_path).parts]
    assert all(name == name.lower() and name.isascii() and layout.is_usable_name(name) for name in names)
    assert pack.MAX_BYTES < 2**32
    for folder in [path for path in (tmp_path / "stick").rglob("*") if path.is_dir()]:
        for litter in (".DS_Store", "Thumbs.db", "desktop.ini", "._vault.json", ".a.pack.icloud"):
            (folder / litter).write_bytes(b"litter")
    b.report("import", "--from", tmp_path / "stick", "--apply", env=KNOWN)
    assert b.files() == a.files()
    a.report("export", "--to", tmp_path / "stick")


def test_a_read_only_stick_is_read_in_full_and_a_write_names_the_cause(a, b, tmp_path):
    stick = tmp_path / "stick"
    a.start("s", "one"), a.report("snapshot"), a.report("export", "--to", stick, env=NEW)

    def protected(_, carry_out, path, *rest):
        return (refuse(errno.EROFS) if path.is_relative_to(stick) else carry_out)(path, *rest)

    with faults.intercepted(protected):
        for command in (["status"], ["verify"], ["inventory"], ["search", "one"], ["extract", "s"], ["restore"]):
            b.report(*command, "--store", stick / "vault", env=KNOWN)
        b.report("import", "--from", stick, "--apply", env=KNOWN)
        assert b.files() == a.files()
        assert codes(a.report("export", "--to", stick, exits=1)) == {"READ_ONLY"}


def test_a_stick_that_is_pulled_out_midway_is_not_recreated_and_resumes(a, b, tmp_path):
    stick, away = tmp_path / "mount" / "keeper", tmp_path / "away"
    a.report("sync", stick, env=NEW)
    for turn in range(3):
        a.start(f"s{turn}", "text"), a.report("snapshot")

    def pulled(name, carry_out, path, *rest):
        carry_out(path, *rest)
        if name == "flush_folder" and path.is_relative_to(stick):
            shutil.move(stick.parent, away)

    with faults.intercepted(pulled):
        assert a.keeper("sync").code == 1
    assert codes(a.report("sync", exits=3)) == {"REMOTE_MISSING"}
    assert not stick.parent.exists()
    away.rename(stick.parent)
    a.report("verify", "--store", stick), a.report("sync"), b.report("sync", stick, env=KNOWN)
    assert b.files() == a.files()


def test_a_placeholder_that_cannot_be_fetched_is_named_and_the_rest_restores(a, b):
    a.start("here", "one"), a.report("snapshot", env=KNOWN)
    a.start("offline", "two"), a.report("snapshot", env=KNOWN)
    offline, read = a.packs()[-1].name, FolderStore.read

    def fetch(store, name, *span):
        return (refuse(errno.ETIMEDOUT) if offline in name else read)(store, name, *span)

    with mock.patch.object(FolderStore, "read", fetch):
        assert offline in b.report("restore", "--store", a.store, env=KNOWN, exits=1)["problems"][0]["message"]
    assert b.sessions() == ["here"]


def test_a_bad_sector_is_damage_that_repair_heals(a):
    a.start("s", "one"), a.report("snapshot")
    bad, read = a.packs()[-1], FolderStore.read
    inode, sector = bad.stat().st_ino, bad.stat().st_size // 2

    def scratched(store, name, offset, size):
        is_hit = bad.name in name and bad.stat().st_ino == inode and offset <= sector < offset + size
        return (refuse(errno.EIO) if is_hit else read)(store, name, offset, size)

    with mock.patch.object(FolderStore, "read", scratched), mock.patch.object(pack, "_FIRST_READ", 28):
        assert codes(a.report("verify", exits=1)) == {"PIECE_DAMAGED"}
        assert a.report("repair")["healed"] == [bad.name]


@pytest.mark.parametrize("years", [-20, 20])
def test_clocks_years_apart_change_nothing(a, b, tmp_path, years):
    cloud, shift = tmp_path / "cloud", years * 365 * 86_400
    seconds, nanoseconds = time.time, time.time_ns

    def on_b(*arguments, **options):
        with mock.patch.multiple(time, time=lambda: seconds() + shift, time_ns=lambda: nanoseconds() + shift * 10**9):
            return b.report(*arguments, **options)

    a.start("s", "one"), a.report("sync", cloud, env=NEW), on_b("sync", cloud, env=KNOWN)
    b.log("s").copy(later=shift * 1000).say("from b").write(b.home)
    on_b("sync"), a.report("sync")
    assert a.files() == b.files()
    a.say("s", "the owner goes on")
    b.log("s").copy(later=shift * 1000).say("so does b").write(b.home)
    a.report("sync"), on_b("sync", exits=3), on_b("compact"), on_b("sync", exits=3), a.report("sync")
    assert a.report("inventory")["sessions"][0]["localState"] == "identical"
    assert a.report("verify", "--store", cloud)["totals"]["archived"] == 1


@contextmanager
def unreliable(url, trouble):
    """A proxy to a real server. `trouble()` gives a status to answer instead, "hang", or None."""
    closed = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if (status := trouble()) == "hang":
                closed.wait()
                return
            headers, answer = [("content-length", "0")], b""
            if status is None:
                connection = HTTPConnection(url.removeprefix("http://"))
                connection.request(self.command, self.path, body, dict(self.headers))
                response = connection.getresponse()
                status, headers, answer = response.status, response.getheaders(), response.read()
                connection.close()
            self.send_response_only(status)
            for name, value in headers:
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = do_PROPFIND = do_MKCOL = do_MOVE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            closed.set(), proxy.shutdown()


@pytest.fixture(scope="module", params=["s3", "webdav"])
def remote(request, tmp_path_factory):
    with getattr(servers, request.param)(tmp_path_factory.mktemp(request.param)) as running:
        yield running


def test_a_server_that_fails_or_hangs_is_retried_and_then_reported(a, b, remote, monkeypatch):
    monkeypatch.setattr(server, "FIRST_RETRY_SECONDS", 0.001)
    requests, state = count(), {"every": 7}

    def trouble():
        number = next(requests)
        return state.get("all") or (None if number % state["every"] else (500, 502, 503)[number % 3])

    with unreliable(remote.env.get("AWS_ENDPOINT_URL", remote.url), trouble) as proxy:
        url = f"{remote.url if remote.url.startswith('s3') else proxy}/flaky"
        env = remote.env | {"AWS_ENDPOINT_URL": proxy}
        a.start("s", "one")
        a.report("sync", url, env=env | NEW), b.report("sync", url, env=env | KNOWN)
        assert b.files() == a.files()
        a.say("s", "two")
        for state["all"] in (503, "hang"):
            with monkeypatch.context() as impatient:
                impatient.setattr(server, "TIMEOUT_SECONDS", 0.2)
                report = a.report("sync", env=env, exits=3)
            assert codes(report) == {"SERVER_FAILED"}
            assert servers.PASSWORD not in str(report) + str(files_of(a.keeper_dir))
        state["all"] = None
        a.report("sync", env=env), b.report("sync", env=env)
        assert b.files() == a.files()


def test_wrong_credentials_name_the_variables(a, remote):
    wrong = remote.env | {"AWS_SECRET_ACCESS_KEY": "mistyped", "WEBDAV_PASSWORD": "mistyped"}
    (problem,) = a.report("sync", f"{remote.url}/locked", env=wrong | NEW, exits=1)["problems"]
    assert any(variable in problem["message"] for variable in remote.env)
    assert "mistyped" not in problem["message"]


def test_a_listing_longer_than_a_page_is_complete(remote, monkeypatch):
    for name, value in remote.env.items():
        monkeypatch.setenv(name, value)
    store, names = open_store(f"{remote.url}/many"), {f"{number}.pack" for number in range(1010)}
    list(in_parallel(lambda name: store.write(f"packs/{name}", b"x"), names, 4))
    assert {entry.name for entry in store.entries("packs")} == names
