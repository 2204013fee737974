import subprocess
import sys
from pathlib import Path

import pytest

RUNNER = Path(__file__).parents[2] / "conformance" / "run.py"


def failures(*command):
    result = subprocess.run([sys.executable, RUNNER, sys.executable, *command], capture_output=True, text=True)
    lines = result.stdout.splitlines()
    assert (len(lines), result.returncode) == (5, int("FAILED" in result.stdout)), result.stderr
    return sum(line.startswith("FAILED") for line in lines)


def test_keeper_conforms():
    assert failures("-m", "dsh_keeper") == 0


@pytest.mark.parametrize(("code", "expected"), [(0, 3), (1, 4)])
def test_a_program_that_only_exits_does_not(code, expected):
    assert failures("-c", f"raise SystemExit({code})") == expected
