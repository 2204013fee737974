"""A machine with the plugin installed. It isolates itself, so fixtures of any scope can use it."""

import os
from unittest.mock import patch

from rig import cli
from rig.host import Host


class Machine(Host):
    """A host on `folder/dsh`, working in `folder/project`, with keeper's folder at `folder/keeper`.

    Entering it runs `keeper plugin install`. `settings` are dotted keys, as for `configure`.
    """

    def __init__(self, folder, *, settings=None, cwd=None, **options):
        super().__init__(folder / "dsh", cwd or folder / "project", **options)
        self.keeper_dir = folder / "keeper"
        self._settings = settings or {}

    def __enter__(self):
        super().__enter__()
        self.configure(self._settings)
        self.report("plugin", "install")
        return self

    def configure(self, settings):
        from dsh_keeper.settings.file import update

        update(self.keeper_dir, settings)

    def keeper(self, *arguments, env=None):
        with self._as_its_user(env):
            return cli.keeper(*arguments)

    def report(self, *arguments, exits=0, env=None):
        with self._as_its_user(env):
            return cli.report(*arguments, exits=exits)

    def has_captured(self, text):
        return bool(self.report("search", text)["hits"])

    def python(self, host_process):
        """The plugin's long-lived process under a running host, as a psutil.Process, if there is one now."""
        import psutil

        for child in psutil.Process(host_process.pid).children():
            try:
                if "dsh_keeper.plugin" in child.cmdline():
                    return child
            except psutil.Error:
                continue
        return None

    def _as_its_user(self, env):
        return patch.dict(os.environ, {**self.env, "KEEPER_DIR": str(self.keeper_dir), **(env or {})}, clear=True)
