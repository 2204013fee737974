"""Finding the outside programs that tests need."""

import os
import shutil

import pytest


def missing(reason):
    """Skip on a developer's machine. In CI nothing may be missing."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require(program):
    return shutil.which(program) or missing(f"{program} is not on PATH")
