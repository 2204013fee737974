"""Finding the outside programs that tests need."""

import os
import shutil
from pathlib import Path

import pytest


def missing(reason):
    """Skip on a developer's machine. In CI nothing may be missing."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require(program):
    """From PATH, or from a variable such as TEST_CHROMIUM."""
    return os.environ.get(f"TEST_{program.upper()}") or shutil.which(program) or missing(f"{program} is not on PATH")


def samples():
    """Homes and vaults that real releases wrote. They quote the host's prompts, so they are not in this repository."""
    return Path(os.environ.get("SAMPLES_DIR") or pytest.skip("SAMPLES_DIR is not set"))
