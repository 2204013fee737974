"""Random scripts that only create files, run by the real bash. The analysis has to foresee exactly those files."""

import itertools
import random
import subprocess
import sys

import pytest

from dsh_keeper.guard.shell.analysis import analyse
from dsh_keeper.guard.shell.place import Place
from rig.programs import require

# NEW is a file that gets created, NOT one that does not, and BODY another script.
SIMPLE = (
    "touch NEW",
    "\\touch 'NEW' \"NEW\"",
    "touch \\\n  NEW 2>/dev/null NEW",
    "touch NEW >/dev/null 2>&1 # touch NOT\ntrue",
    "echo 'touch NOT' > NEW",
    ">NEW echo é",
    "echo a | sort | wc -l",
    "echo a | sort | tee NEW | cat",
    "echo a 2>&1 | sort | cat >NEW",
    "echo NEW | sort | xargs touch",
    "A=1 B='a b' touch NEW",
    'n=NEW; touch "$n" ${n}x',
    "export E=NEW; touch $E",
    "touch NEW{a,b}",
    "v=$(touch NEW; echo a)",
    'echo "a `touch NEW` $(touch "NEW") \\$(touch NOT)"',
    'touch "$(echo NEW)"',
    "[ 1 = 1 ] && [[ a =~ ^(a|b)$ ]] && touch NEW",
    "false || touch NEW",
    "echo $((1 << 2)) ${#PWD} a#b",
    "cat <<<'touch NOT' >NEW",
    "(cd sub && touch NEW)",
    "cd sub && touch NEW 2>&1 | cat && cd ..",
    "sh -c 'touch \"$1\"' _ NEW",
    "! touch NEW",
    "touch NEW & wait",
    "cat > NEW <<'EOF'\ntouch NOT; it's $(touch NOT)\nEOF\ntrue",
    "cat <<EOF >NEW && touch NEW\n$(touch NEW) touch NOT\nEOF\ntrue",
    "cat <<EOF>NEW\nEOFError\n  EOF\ntouch NOT\nEOF\ntrue",
    "cat <<EOF|sh\ntouch NEW\nEOF\ntrue",
    "cat <<'EOF'>NEW\ntouch NOT\nEOF\ntrue",
    "cat <<-EOF | sh\n\ttouch NEW\n\tEOF\ntrue",
    "cat <<EOF >NEW; touch NEW\ntouch NOT\nEOF\ntrue",
    "echo \"$(cat <<'EOF'\ntouch NOT\nEOF\n)\" >NEW",
)
COMPOUND = (
    "if true; then\nBODY\nfi",
    "if false; then :; else BODY; fi >NEW",
    "for i in 1; do BODY; done 2>&1 | cat",
    "echo a | while read -r line; do\nBODY\ndone",
    "case a in\n a|b) BODY;;\nesac",
    "{ BODY; }",
    "( BODY )",
    "fNOT() {\nBODY\n}\nfNOT",
    "out=$(\nBODY\n)",
)


def script(rng, numbers, depth=2):
    text = ""
    for _ in range(rng.randint(1, 4)):
        form = rng.choice(COMPOUND if depth and rng.random() < 0.3 else SIMPLE).replace("fNOT", f"f{next(numbers)}")
        for mark in ("NEW", "NOT"):
            while mark in form:
                form = form.replace(mark, f"{mark.lower()}{next(numbers)}", 1)
        text += rng.choice(["\n", "\n", "\n\n  ", "; ", " # note\n"]) * bool(text)
        text += form.replace("BODY", script(rng, numbers, depth - 1)) if "BODY" in form else form
    return text


@pytest.mark.skipif(sys.platform != "linux", reason="the scripts need a bash that is newer than macOS's")
def test_the_files_that_a_script_creates_are_foreseen(tmp_path):
    rng, wrong = random.Random(0), []
    for number in range(300):
        work, text = tmp_path / str(number), script(rng, itertools.count())
        (work / "sub").mkdir(parents=True)
        foreseen = set(analyse(text, "bash", Place(work)).writes)
        subprocess.run([require("bash"), "-c", text], cwd=work, stdin=subprocess.DEVNULL, capture_output=True)
        made = {str(path) for path in work.rglob("n*")}
        if made != foreseen:
            wrong.append((text, sorted(path.removeprefix(f"{work}/") for path in made ^ foreseen)))
    assert sorted(wrong, key=lambda each: len(each[0])) == []
