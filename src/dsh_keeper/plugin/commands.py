"""`/keeper`: finds the command that a line names. Features add theirs with `Service.command`."""

from __future__ import annotations

from msgspec.structs import replace

from dsh_keeper.plugin.link import explained
from dsh_keeper.plugin.service import Invocation, Reply, Service
from dsh_keeper.wording import inert

_ELSEWHERE = (
    "Commands that delete, overwrite or show a key (forget, gc, restore, repair, import, key) "
    "stay on the command line: see `keeper --help`."
)


def attach(service: Service) -> None:
    def overview(_: Invocation) -> Reply:
        listed = sorted(service.commands.values(), key=lambda command: command.usage == "help")
        return Reply("\n".join([*(f"/keeper {each.usage}: {each.summary}" for each in listed), "", _ELSEWHERE]))

    def run(invocation: Invocation) -> Reply:
        name, *rest = invocation.text.split(maxsplit=1) or ["status"]
        # The reply is logged, so it never repeats a line that is not understood: that could be a passphrase.
        if not (command := service.commands.get(name.lower())):
            return Reply(f"There is no such command.\n\n{overview(invocation).text}", ok=False)
        if rest and " " not in command.usage:
            return Reply(f"/keeper {command.usage} takes nothing after its name.", ok=False)
        try:
            reply = command.run(replace(invocation, text="".join(rest).strip()))
        except Exception as caught:
            error = explained(caught)
            reply = Reply(f"{error} [{error.code}]", ok=False)
        return replace(reply, text=inert(reply.text))

    service.command("help", "show this list", overview)
    service.link.handle("commands/run", Invocation, run, slow=True)
