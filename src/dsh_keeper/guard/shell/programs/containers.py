"""Commands in containers. A new container can lose only what is mounted in it; a running one has data of its own."""

from __future__ import annotations

from dsh_keeper.guard.shell.run import Call, Program, Run
from dsh_keeper.guard.shell.words import UNKNOWN, Options, names

_LOOKS = names("ps images logs get describe version info inspect")
_VALUED = (
    "c e f l m n p u v w volume mount workdir env env-file name user network net platform entrypoint publish label "
    "memory cpus gpus hostname add-host cap-add device restart shm-size tmpfs pull file profile project-name "
    "namespace container context"
)


def _container(run: Run, call: Call) -> None:
    action, *args = Options(call.args, _VALUED, in_order=True).operands or [""]
    if action in ("compose", "container"):
        action, *args = Options(args, _VALUED, in_order=True).operands or [""]
    run.read_only &= action in _LOOKS or call.args in (["-v"], ["-V"])
    options = Options(args, _VALUED, in_order=True)
    command = options.values("entrypoint") + options.operands[1:]
    if call.name == "kubectl" and "--" in args:
        command = args[args.index("--") + 1 :]
    mounts = _mounts(run, options)
    if action == "exec" or (action == "run" and mounts):
        outer, run.mounts = run.mounts, mounts or None
        with run.subshell():
            run.variables = {"HOME": ["/root"]}
            if mounts:  # an image most often starts in the folder that is mounted for it
                run.cwds = list(mounts)[:1]
            run.change_folder(options.values("w", "workdir"))
            run.call(command, call.stdin)
        run.mounts = outer


def _mounts(run: Run, options: Options) -> dict[str, str]:
    """From folders in the container to those of this machine."""
    pairs = [volume.rpartition(":/")[::2] for volume in options.values("v", "volume")]
    pairs = [(source, f"/{target.partition(':')[0]}") for source, target in pairs]
    for mount in options.values("mount"):
        given = dict(field.partition("=")[::2] for field in mount.split(","))
        target = given.get("target") or given.get("dst") or given.get("destination", "")
        pairs.append((given.get("source") or given.get("src", ""), target))
    return {
        # A named volume is data outside the workspace.
        run.place.resolve(target): run.resolve(source if _is_path(source) else f"/volumes/{source}")[0]
        for source, target in pairs
        if source
    }


def _is_path(source: str) -> bool:
    return source[0] in f".~{UNKNOWN}" or "/" in source or "\\" in source


PROGRAMS: dict[str, Program] = {"docker podman nerdctl docker-compose kubectl": _container}
