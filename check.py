"""Sets up `.venv` and runs the tests: `python check.py [pytest arguments]`. `--lint` runs the static checks instead."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
LINTERS = (
    "ruff check",
    "ruff format --check",
    *(f"mypy --platform {platform}" for platform in ("linux", "win32", "darwin")),
    "lint-imports",
    "npm install --no-audit --no-fund",
    "npm run check",
)


def run(program: str, *arguments: str) -> None:
    found = shutil.which(program) or sys.exit(f"{program} is not on PATH. Install it, then try again.")
    print("+", program, *arguments, flush=True)
    if code := subprocess.call([found, *arguments], cwd=ROOT):
        sys.exit(code)


def main(arguments: list[str]) -> None:
    if not SCRIPTS.exists():
        venv.create(SCRIPTS.parent, with_pip=True, symlinks=os.name != "nt")
    os.environ["PATH"] = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    run("python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", ".[dev]")
    if arguments == ["--lint"]:
        for line in LINTERS:
            run(*line.split())
    else:
        run("pytest", *(arguments or ["-n", "3", "--dist", "loadfile"]))


if __name__ == "__main__":
    main(sys.argv[1:])
