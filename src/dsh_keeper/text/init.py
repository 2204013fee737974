"""The report of `init`."""

from __future__ import annotations

from collections.abc import Iterator

from dsh_keeper.history.init import InitReport


def render(report: InitReport) -> Iterator[str]:
    yield f"Created a vault in {report.store} for {report.device_name}."
    if report.generated_key_file:
        yield f"Its key was generated into {report.generated_key_file}."
    else:
        yield f"It opens with {report.passphrase_source}."
    if not report.has_recovery:
        yield "To open it on another machine, add a recovery passphrase with `keeper key add`."
    yield "Next: `keeper snapshot`, or `keeper plugin install` to capture by itself."
