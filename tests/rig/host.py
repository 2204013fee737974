"""The real DSH host, offline, behind a scripted model.

    with Host(home, cwd) as host, host.sdk() as dsh:
        dsh.say("notes", "List the files.", tool("bash", command="ls", description="List"), Reply("Two files."))

The host is the one in the installed `deepseek-harness-sdk`, or the executable that TEST_DSH_BIN names.
"""

import base64
import json
import os
import struct
import subprocess
import tempfile
import zlib
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from rig.model import Model

PATIENCE = 120

# Profile rows that can reach the network. A host skips the ones that it does not have. The session-log upload stays
# on, as users have it: it rides inside model requests, so it reaches only the scripted model, and it leaves events.
OUTBOUND_ROWS = (
    "session-telemetry-otel",
    "plugin-package-inventory-deepseek",
    "web-search-deepseek",
    "web-deepseek-api",
    "web-fetch-http",
    "tool-web",
)
_OURS = ("KEEPER_", "DSH_", "DEEPSEEK_", "XDG_", "NODE_")


def executable():
    from deepseek_harness_runtime import bundled_runtime_path

    return os.environ.get("TEST_DSH_BIN") or str(bundled_runtime_path())


@cache
def _shared_cache():
    """Spares each host but the first unpacking 80 MB of native modules, and compiling its scripts."""
    return tempfile.TemporaryDirectory(prefix="dsh-cache-", ignore_cleanup_errors=True)


class Host:
    """A DSH home and a project folder, on which any profile can be started. It writes no file of its own into either.

    `env` adds to the host's environment, which has none of the caller's KEEPER_ or DSH_ variables.
    `rows` are further patch rows. Several hosts may share one `model`.
    """

    def __init__(self, home, cwd, *, model=None, env=None, rows=()):
        self.home, self.cwd = Path(home), Path(cwd)
        self.model = model
        self._env, self._rows = env or {}, list(rows)
        self._stack = ExitStack()

    def __enter__(self):
        self.model = self.model or self._stack.enter_context(Model())
        self.scratch = Path(self._stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        for folder in (self.home, self.cwd):
            folder.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def env(self):
        return {
            **{name: value for name, value in os.environ.items() if not name.startswith(_OURS)},
            "DSH_HOME": str(self.home),
            "DEEPSEEK_BASE_URL": self.model.url,
            "DEEPSEEK_API_KEY": "scripted",
            "DSH_TELEMETRY_DISABLED": "1",
            "DSH_TELEMETRY_MODE": "DISABLED",
            "DSH_PERMISSION_MODE": "danger-full-access",  # nobody is there to approve a tool
            "DSH_AGENTS_HOME": str(self.scratch / "agents"),
            "HOME": str(self.scratch),
            "USERPROFILE": str(self.scratch),
            "PKG_NATIVE_CACHE_PATH": _shared_cache().name,
            "NODE_COMPILE_CACHE": _shared_cache().name,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
            **self._env,
        }

    def command(self, profile, *rows):
        """The command line that starts a profile, silenced."""
        patch = self.scratch / f"{profile}.patch.yml"
        silenced = [{"id": row, "disabled": True} for row in OUTBOUND_ROWS]
        patch.write_text(json.dumps([*silenced, *rows, *self._rows]), encoding="utf-8")  # JSON is YAML
        return [executable(), "--profile", profile, "--patch", str(patch)]

    @contextmanager
    def sdk(self, model="deepseek-flash", profile="sdk"):
        from deepseek_harness import DeepSeekHarness

        # The SDK adds to this process's environment and cannot take away from it.
        blanked = {name: "" for name in os.environ if name.startswith(_OURS)}
        with DeepSeekHarness(
            _launch_args=tuple(self.command(profile)),
            model=model,
            cwd=str(self.cwd),
            env=blanked | self.env,
            initialize_timeout_seconds=PATIENCE,
            request_timeout_seconds=PATIENCE,
            shutdown_timeout_seconds=PATIENCE,
        ) as harness:
            yield Sdk(harness, self.model)

    def headless(self, prompt, *replies):
        """Run one task to the host's exit. The result has `stdout` and `stderr`."""
        result = subprocess.run(
            [*self.command("headless"), self.model.on(prompt, *replies)],
            cwd=self.cwd,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
        )
        assert result.returncode == 0, result.stderr
        return result


class Sdk:
    """A running host in the sdk profile. `harness` is the SDK's own object."""

    def __init__(self, harness, model):
        self.harness, self.model = harness, model
        self.process = harness.client._proc

    def say(self, session, prompt, *replies, image=b"", ends="completed"):
        """Run one turn, which the model answers with `replies`. The result has `events` and `final_response`."""
        content = [{"type": "text", "text": self.model.on(prompt, *replies)}]
        if image:
            content.append({"type": "image", "mimeType": "image/png", "data": base64.b64encode(image).decode()})
        result = self.harness.run(content, session_id=session)
        assert result.finish_reason == ends, result.events[-1:]
        return result

    def resume(self, session):
        """Open a stored conversation, so that `say` continues it. Raises if the host refuses it."""
        return self.harness.resume_session(session)

    @property
    def stderr(self):
        return "\n".join(self.harness.client._stderr_lines)

    def kill(self):
        self.process.kill()
        self.process.wait()


def png(red, green, blue, size=16):
    """A small picture of one colour."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    pixels = (b"\0" + bytes((red, green, blue)) * size) * size
    header = b"IHDR" + struct.pack(">IIBBBBB", size, size, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(pixels)) + chunk(b"IEND")
