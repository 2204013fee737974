"""Finding what stops DSH from opening conversations, and fixing it."""

from __future__ import annotations

from msgspec import field

from dsh_keeper.dsh.writer import HomeWriter
from dsh_keeper.history import access, sightings, upkeep
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import History
from dsh_keeper.history.doctor import attached, cases, setup
from dsh_keeper.history.doctor.cases import Case, Finding
from dsh_keeper.history.doctor.examine import examine_home
from dsh_keeper.history.doctor.keeping import Keeper
from dsh_keeper.history.doctor.mending import Fix, Mender
from dsh_keeper.history.survey import Survey
from dsh_keeper.reports import KeeperError, Problem, Report, UsageError, explained, from_os_error
from dsh_keeper.vault.vault import Vault


class DoctorReport(Report):
    """Its problems are those that remain."""

    home: str
    sessions: int = 0
    bytes: int = 0
    fixable: int = 0  # conversations that `--fix` would work on
    fixed: list[Fix] = field(default_factory=list)
    attachments: list[str] = field(default_factory=list)  # put back


class _Checkup:
    def __init__(self, ctx: Context, history: History) -> None:
        self.failures: list[OSError] = []
        self.specimens = examine_home(ctx.home, Survey(ctx, history), ctx.progress, self.failures)
        self.compressed = cases.uses_compression(ctx.home, self.specimens)
        self.cases = cases.diagnose(ctx.home, self.specimens, self.compressed)
        self.faulty = [case for case in self.cases if case.findings]
        self.lacks = list(attached.lacks(ctx.home, (case for case in self.cases if not case.findings)))


def doctor(ctx: Context, *, fix: bool = False) -> DoctorReport:
    report = DoctorReport(str(ctx.home))
    history, unopened = _history(ctx)
    checkup, refused = _Checkup(ctx, history), set[str]()
    if fix and (checkup.faulty or checkup.lacks):
        with ctx.exclusively("doctor"):
            history, unopened = _vault_for_fixing(ctx, unopened), None
            checkup, refused = _fix(ctx, history, checkup, report)
    report.sessions, report.bytes = len(checkup.cases), sum(one.stamp[0] for one in checkup.specimens)
    fixable = [*checkup.faulty, *(lack.case for lack in checkup.lacks if lack.can_be_fixed(history.vault))]
    report.fixable = len({case.session_folder for case in fixable})
    if not ctx.home.is_dir():
        report.add("NO_HOME", f"There is no DSH home at {ctx.home}. Give --home if it is elsewhere.", "note")
    for error in checkup.failures:
        report.add("READ_FAILED", str(from_os_error(error)), "error")
    findings = [(finding, case) for case in checkup.faulty for finding in case.findings]
    for finding, case in sorted(findings, key=lambda pair: not pair[0].stops_all):
        report.problems.append(_problem(finding, case, advise=case.session_folder not in refused))
    report.problems += (lack.problem(history.vault) for lack in checkup.lacks)
    report.problems += setup.host_problems(ctx, history, checkup.cases)
    report.problems += setup.backup_problems(ctx, checkup.cases, unopened)
    return report


def _history(ctx: Context) -> tuple[History, Problem | None]:
    """The home is checked also when the vault is absent or locked."""
    try:
        return ctx.history(), None
    except (KeeperError, OSError) as caught:
        problem = explained(caught).problem()
    if problem.code == "NO_VAULT" and ctx.store.path == ctx.default_store:
        problem = Problem("NO_BACKUP", f"Nothing is backed up. {problem.message}", "note")
    return History(Vault(ctx.store, "none", b"")), problem


def _vault_for_fixing(ctx: Context, unopened: Problem | None) -> History:
    if unopened and access.holds_vault(ctx.store):  # asking for its passphrase a second time would not help
        message = "Nothing was fixed, because the broken bytes go into the vault first."
        raise (UsageError if unopened.code == "NO_KEY" else KeeperError)(unopened.code, f"{message} {unopened.message}")
    return ctx.history(write=True, create=True)


def _fix(ctx: Context, history: History, checkup: _Checkup, report: DoctorReport) -> tuple[_Checkup, set[str]]:
    """Returns the home as it is afterwards, and the sessions that could not be fixed."""
    refusals: dict[str, Problem] = {}

    def refuse(case: Case, caught: KeeperError | OSError) -> None:
        error = explained(caught)
        message = f"{case.session_id} is not fixed: {str(error).rstrip('.')}."
        refusals[case.session_folder] = Problem(error.code, message, "error", case.session_id)

    with HomeWriter(ctx.home) as writer:
        mender = Mender(Keeper(ctx, history), writer, checkup.specimens, checkup.compressed)
        waiting = checkup.faulty
        while waiting:  # one session's log may lie where another's belongs
            before = len(report.fixed)
            for case in waiting:
                try:
                    refusals.pop(case.session_folder, None)
                    report.fixed.append(mender.mend(case))
                except (KeeperError, OSError) as error:
                    refuse(case, error)
            blocked = {name for name, problem in refusals.items() if problem.code == "IN_THE_WAY"}
            waiting = [case for case in waiting if case.session_folder in blocked and len(report.fixed) > before]
        checkup = _Checkup(ctx, history) if checkup.faulty else checkup
        lacking = []
        for lack in checkup.lacks:
            try:
                if lack.can_be_fixed(history.vault):
                    report.attachments += map(str, attached.supply(mender, lack))
                    continue
            except (KeeperError, OSError) as error:
                refuse(lack.case, error)
            lacking.append(lack)
        checkup.lacks = lacking
    upkeep.tidy(ctx, history.vault, report)
    sightings.remember(ctx.keeper_dir, history.vault)
    report.problems += refusals.values()
    return checkup, set(refusals)


def _problem(finding: Finding, case: Case, *, advise: bool) -> Problem:
    one = finding.specimen
    effect = f"{case.session_id} does not open" if one.version == case.current.version else "An older log is damaged"
    effect = "DSH opens no conversation" if finding.stops_all else effect
    advice = " Run `keeper doctor --fix`." * advise
    return Problem(
        finding.code, f"{effect}, because of {one.path}: {finding.reason}.{advice}", "error", case.session_id
    )
