"""What is tracked, and what a wheel of it does."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

from dsh_keeper import scanning
from rig.programs import require

ROOT = Path(__file__).parents[2]


def tracked():
    listing = subprocess.run([require("git"), "ls-files", "-z"], cwd=ROOT, capture_output=True, check=True, text=True)
    return [name for name in listing.stdout.split("\0") if (ROOT / name).is_file()]


def test_no_log_vault_or_key_is_tracked():
    ours = [name for name in tracked() if not name.startswith("conformance/reference/")]
    assert [name for name in ours if re.search(r"\.(jsonl|zstd|pack|key|pem)$|(^|/)\.env|credentials", name)] == []
    for name in ours:
        data = (ROOT / name).read_bytes()
        assert not re.search(rb'keeper-key-[0-9a-f]{64}|(?m:^)\{"type":"session","version"', data), name
        # Tests make up passwords, but build each token at run time.
        assert [one.rule for one in scanning.scan(data) if one.rule not in scanning.SHAPELESS] == [], name


def test_a_wheel_holds_every_file_and_runs_outside_the_checkout(tmp_path):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, ROOT]
    subprocess.run(install, check=True, capture_output=True)
    shipped = {name.removeprefix("src/") for name in tracked() if name.startswith("src/")}
    assert [name for name in shipped if not (site / name).is_file()] == []
    # Without `site`, the editable install is out of sight.
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("platlib")])}
    subprocess.run([sys.executable, "-S", "-m", "dsh_keeper", "demo"], cwd=tmp_path, env=env, check=True)
