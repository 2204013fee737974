"""Git commands that discard uncommitted work or overwrite a remote's history."""

from __future__ import annotations

import re
from collections.abc import Callable

from dsh_keeper.guard.shell.programs import repository
from dsh_keeper.guard.shell.run import Call, Program, Run
from dsh_keeper.guard.shell.targets import is_scratch
from dsh_keeper.guard.shell.words import SOME, UNKNOWN, Options, Words, leaf, names
from dsh_keeper.wording import count

_LOOKS = names(
    "status log diff show blame grep ls-files ls-tree ls-remote rev-parse rev-list describe shortlog cat-file "
    "show-ref for-each-ref merge-base name-rev diff-tree diff-index check-ignore count-objects cherry help version"
)
_LISTS = names("branch tag remote config reflog worktree submodule")
_VALUED = {
    "checkout": "b B orphan",
    "switch": "c C",
    "restore": "s source",
    "clean": "e exclude",
    "clone": "b o c branch depth origin",
    "push": "o push-option repo",
    "rebase": "x exec onto",
    "commit": "m F C message",
    "stash": "m message",
}
# Ignored files that a build or an install makes again. Other ignored files, such as `.env`, exist nowhere else.
_REGENERATED = re.compile(
    r"node_modules|__pycache__|build|dist|out|target|bin|obj|coverage|\.?venv|\.(?:next|tox|gradle|\w*_?cache)"
    r"|.*\.(?:py[co]|o|class|egg-info|tsbuildinfo)"
)
_UNCOMMITTED = UNKNOWN * 2
"""Stands for a patch of the uncommitted changes."""
_LOOKS_LIKE_BRANCH = re.compile(r"(?:origin|upstream|feat|feature|(?:bug|hot)?fix|chore|release|dependabot|renovate)/")
_LOOKS_LIKE_PATH = re.compile(r"^\.|[*?\\]|/$|^:|\.[A-Za-z]\w*$(?<!\.x)|^(?:src|lib|tests?|Makefile|Dockerfile)$")


def _git(run: Run, call: Call) -> Words | None:
    outer = Options(call.args, "C c git-dir work-tree namespace", in_order=True)
    name, *args = outer.operands or ["version"]
    options = Options(args, _VALUED.get(name, ""))
    with run.subshell():
        for folder in outer.values("C"):
            run.change_folder([folder])
        if outer.has("git-dir", "work-tree") or {"GIT_DIR", "GIT_WORK_TREE"} & run.variables.keys():
            run.cwds = [UNKNOWN]
        if name in _LOOKS or options.has("help", "h"):
            run.read_only &= not options.has("output")
            return _output(run, name, options)
        action = "".join(options.operands[:1])
        lists = not action and not options.starts("unset") if name in _LISTS else False
        if lists or (name in (*_LISTS, "stash") and (action in ("list", "show") or options.has("list", "get"))):
            return [SOME] if name == "branch" else None
        if options.has("dry-run") or (options.has("n") and name in ("clean", "push", "rm")):
            return None
        run.read_only = False
        if name in _CHANGES:
            _CHANGES[name](run, options)
        elif name == "apply" and options.has("R", "reverse") and call.stdin == [_UNCOMMITTED]:
            _discard(run, [], staged=False)
        elif name == "submodule" and action == "foreach":
            run.cwds = [UNKNOWN]
            run.script("bash", " ".join(Options(args[args.index(action) + 1 :], in_order=True).operands))
        elif name == "submodule" and options.has("f", "force") and action in ("deinit", "update"):
            _judge(run, None, "uncommitted changes in submodules")
    return None


def _output(run: Run, name: str, options: Options) -> Words | None:
    if name == "rev-parse":
        inside = all(run.place.inside(cwd, run.place.workspace) for cwd in run.cwds)
        if options.has("show-toplevel", "git-dir"):
            return [run.place.workspace + ("/.git" if options.has("git-dir") else "")] if inside else None
        return [SOME]
    if options.has("name-only") or (name == "ls-files" and options.has("m", "modified")):
        return [f"./{SOME}"]
    if name == "ls-files":
        return [SOME if options.operands or options.has("d", "i", "ignored") else "**/*"]
    if name == "diff" and (options.dashes_at == 0 or options.operands[:1] in ([], ["HEAD"])):
        return [_UNCOMMITTED]
    return [SOME] if name == "describe" else None


def _judge(run: Run, lost: Words | None, what: str) -> None:
    if lost is None:
        run.stop(f"It discards {what}, and the state of the repository cannot be determined.")
    elif lost:
        others = f" and {count(len(lost) - 1, 'other')}" if lost[1:] else ""
        run.stop(f"It discards {what}: {lost[0]}{others}.")


def _is_spare(run: Run, folder: str, kind: str) -> bool:
    """Whether this command line has put such files away, or has itself made the temporary folder that holds them."""
    if kind in run.saved.get(folder, ()):
        return True
    return UNKNOWN not in folder and is_scratch(run.place, folder) and not run.place.exists(folder)


def _discard(run: Run, paths: Words, *, staged: bool, untracked: bool = False) -> None:
    """Judge the loss of changes in the working tree, and with `staged` of those in the index too."""
    for folder in run.cwds:
        if _is_spare(run, folder, "untracked" if untracked else "tracked"):
            continue
        earlier = run.saved.get(folder, ())
        if "popped" in earlier:
            _judge(run, ["the stash that it has just popped"], "uncommitted changes")
        status = _status(run, folder, paths, untracked=untracked or (staged and "staged" in earlier))
        columns = slice(0 if staged or "unstaged" in earlier else 1, 2)  # the index, and the working tree
        # A deleted file comes back, which loses nothing.
        _judge(run, status and [line[3:] for line in status if line[columns].strip(" D")], "uncommitted changes")


def _status(run: Run, folder: str, paths: Words, *, untracked: bool = False) -> Words | None:
    query = ["status", "--porcelain", "--ignore-submodules=dirty", "-unormal" if untracked else "-uno"]
    return repository.ask(run, folder, [*query, "--", *paths])


def _checkout(run: Run, options: Options) -> None:
    words, dashes = options.operands, options.dashes_at
    if options.has("pathspec-from-file"):
        _discard(run, [], staged=True)
    elif dashes is not None and words[dashes:]:
        _discard(run, words[dashes:], staged=dashes > 0)
    elif options.has("f", "force"):
        _discard(run, [], staged=True)
    elif words and not options.has("b", "B", "orphan", "t", "track", "detach", "ours", "theirs"):
        if _is_path(run, words[0]):
            _discard(run, words, staged=False)
        elif words[1:]:
            _discard(run, words[1:], staged=True)


def _is_path(run: Run, word: str) -> bool:
    if _LOOKS_LIKE_PATH.search(word) and not _LOOKS_LIKE_BRANCH.match(word):
        return True
    return any(map(run.place.exists, run.resolve(word)))


def _restore(run: Run, options: Options) -> None:
    staged = options.has("S", "staged")
    if not staged or options.has("W", "worktree"):
        _discard(run, options.operands, staged=staged)
    else:
        _save(run, "unstaged")


def _reset(run: Run, options: Options) -> None:
    if options.has("hard", "har"):
        _discard(run, [], staged=True)
    elif not options.has("soft"):
        _save(run, "unstaged")


def _when(*flags: str, with_paths: bool = False) -> Callable[[Run, Options], None]:
    def discard(run: Run, options: Options) -> None:
        if options.has("cached"):
            _save(run, "unstaged")
        elif options.has(*flags):
            _discard(run, options.operands if with_paths else [], staged=True)

    return discard


def _clean(run: Run, options: Options) -> None:
    if options.has("i", "interactive"):
        return
    flags = [f"-{flag}" for flag in "dxX" if options.has(flag)]
    rest = [*(f"--exclude={pattern}" for pattern in options.values("e", "exclude")), "--", *options.operands]
    for folder in run.cwds:
        if _is_spare(run, folder, "ignored" if options.has("x", "X") else "untracked"):
            continue
        if options.has("x", "X"):
            found = _cleaned(run, folder, [*flags, *rest])
            _judge(run, found and [path for path in found if not _REGENERATED.fullmatch(leaf(path))], "untracked files")
        if not options.has("X"):  # a folder that is not ignored is somebody's work, even if it is called `bin`
            _judge(run, _cleaned(run, folder, [*(flag for flag in flags if flag != "-x"), *rest]), "untracked files")
            if "unstaged" in run.saved.get(folder, ()):
                status = _status(run, folder, options.operands)
                _judge(run, status and [line[3:] for line in status if line[0] == "A"], "new files")


def _cleaned(run: Run, folder: str, args: Words) -> Words | None:
    listed = repository.ask(run, folder, ["clean", "-n", "-ff", *args])
    return listed and [line.removeprefix("Would remove ") for line in listed if line.startswith("Would remove")]


def _save(run: Run, *kinds: str) -> None:
    for folder in run.cwds:
        run.saved.setdefault(folder, set()).update(kinds)


def _stash(run: Run, options: Options) -> None:
    action, *rest = options.operands or ["push"]
    if action in ("drop", "clear"):
        for folder in run.cwds:
            saved = run.saved.get(folder, set())
            if "stashed" in saved:
                _judge(run, ["the stash that it has just made"], "stashed work")
            elif (action == "clear" or "applied" not in saved) and not _is_spare(run, folder, "stashes"):
                stashes = repository.ask(run, folder, ["stash", "list", "--format=%gd"])
                _judge(run, stashes and stashes["popped" in saved :], "stashed work")
    elif action in ("pop", "apply"):
        run.saved.update({folder: {"popped" if action == "pop" else "applied"} for folder in run.cwds})
    elif (action == "save" or (action == "push" and not rest)) and not options.has(
        "k", "keep-index", "p", "S", "staged"
    ):
        everything = ("untracked", "ignored") if options.has("a", "all") else ()
        _save(run, "tracked", "stashed", *everything, *(["untracked"] if options.has("u", "include-untracked") else []))


def _reflog(run: Run, options: Options) -> None:
    # The list of stashes is a reflog.
    if options.has("all") and {"now", "all"} & set(options.values("expire")):
        _stash(run, Options(["clear"]))


def _clone(run: Run, options: Options) -> None:
    run.change_folder(
        [options.operands[-1] if options.operands[1:] else leaf("".join(options.operands)).removesuffix(".git")]
    )
    if not any(UNKNOWN in folder or run.place.exists(folder) for folder in run.cwds):
        _save(run, "tracked", "untracked", "ignored")


def _add(run: Run, options: Options) -> None:
    if not options.has("u", "update"):
        _save(run, "staged")
    if options.operands == ["."] or (options.has("A", "all") and not options.operands):
        _save(run, "added")


def _commit(run: Run, options: Options) -> None:
    for folder in run.cwds:
        run.saved.get(folder, set()).discard("staged")
    if all("added" in run.saved.get(folder, ()) for folder in run.cwds):
        _save(run, "tracked", "untracked")
    elif options.has("a", "all"):
        _save(run, "tracked")


def _worktree(run: Run, options: Options) -> None:
    if options.operands[:1] == ["remove"] and options.has("f", "force"):
        run.change_folder(options.operands[1:])
        _discard(run, [], staged=True, untracked=True)


def _rebase(run: Run, options: Options) -> None:
    for command in options.values("x", "exec"):
        run.script("bash", command)


def _push(run: Run, options: Options) -> None:
    refspecs = options.operands[1:]
    if options.has("f", "force", "mirror") or options.starts("force-w") or any(each[:1] == "+" for each in refspecs):
        run.stop("It overwrites history in a remote repository.")
    elif options.has("d", "delete", "prune") or any(each[:1] == ":" and each[1:] for each in refspecs):
        run.stop("It deletes a branch or a tag in a remote repository.")


_CHANGES: dict[str, Callable[[Run, Options], None]] = {
    "checkout": _checkout,
    "restore": _restore,
    "reset": _reset,
    "switch": _when("f", "force", "discard-changes"),
    "read-tree": _when("reset"),
    "checkout-index": _when("f", "force", with_paths=True),
    "rm": _when("f", "force", with_paths=True),
    "clean": _clean,
    "stash": _stash,
    "reflog": _reflog,
    "clone": _clone,
    "add": _add,
    "commit": _commit,
    "worktree": _worktree,
    "rebase": _rebase,
    "push": _push,
}
PROGRAMS: dict[str, Program] = {"git": _git}
