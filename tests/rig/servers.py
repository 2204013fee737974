"""Real storage servers on loopback: SeaweedFS for S3, and rclone for WebDAV."""

import json
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from rig.programs import require
from rig.waiting import until

USER, PASSWORD = "keeper-tests", "a-password-for-tests"


class Server(NamedTuple):
    url: str
    env: dict


def free_ports(number):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(number)]
        return [one.getsockname()[1] for one in sockets]


@contextmanager
def _running(command, folder):
    with open(folder / "server.log", "wb") as log:
        process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            yield
        finally:
            process.kill()
            process.wait()


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def webdav(folder: Path):
    (port,) = free_ports(1)
    (folder / "files").mkdir()
    command = [require("rclone"), "serve", "webdav", "files", "--config", "rclone.conf", "--cache-dir", "cache"]
    with _running([*command, "--addr", f"127.0.0.1:{port}", "--user", USER, "--pass", PASSWORD], folder):
        until(lambda: _accepts(port))
        yield Server(f"http://127.0.0.1:{port}", {"WEBDAV_USERNAME": USER, "WEBDAV_PASSWORD": PASSWORD})


@contextmanager
def s3(folder: Path):
    import opendal

    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    account = {"name": USER, "credentials": [{"accessKey": USER, "secretKey": PASSWORD}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [account]}))
    command = [require("weed"), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.config=s3.json"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=20", "-s3.port.iceberg=0"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with _running(command, folder):
        keys = {"access_key_id": USER, "secret_access_key": PASSWORD, "disable_ec2_metadata": "true"}
        bucket = opendal.Operator("s3", bucket="history", endpoint=endpoint, region="us-east-1", **keys)

        def takes_writes():  # the first write also creates the bucket
            try:
                bucket.write("ready", b"yes")
            except opendal.exceptions.Unexpected:
                return False
            return True

        until(lambda: _accepts(ports["s3.port"]) and takes_writes())
        env = {"AWS_ACCESS_KEY_ID": USER, "AWS_SECRET_ACCESS_KEY": PASSWORD, "AWS_ENDPOINT_URL": endpoint}
        yield Server("s3://history", env)
