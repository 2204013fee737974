"""Runs the copy of dsh-keeper in the `lib` folder beside this file. `keeper export --with-program` puts it there."""

import runpy
import sys
import sysconfig
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    # Compiled libraries tie the copy to one platform and one minor version of Python.
    built_for, running = (here / "built-for.txt").read_text(), sysconfig.get_config_var("EXT_SUFFIX")
    if built_for != running:
        sys.exit(f"keeper: this copy needs the Python of `{built_for}`, not `{running}`. Use that, or install keeper.")
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(here / "lib"))
    runpy.run_module("dsh_keeper", run_name="__main__")
