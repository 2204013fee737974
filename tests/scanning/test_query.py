import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_keeper.reports import UsageError
from dsh_keeper.scanning.query import Query

OTHER = b'{"text":"0"}\n'


def logged(text):
    """The lines in which a log may hold this text: as a message, and in tool arguments."""
    forms = (text, json.dumps(text), json.dumps(text, ensure_ascii=False))
    return [json.dumps({"text": form}, ensure_ascii=False).encode() + b"\n" for form in forms]


@pytest.mark.parametrize(
    ("query", "regex", "text"),
    [
        ('say "hi"', False, 'I SAY "Hi"'),
        ("one\ntwo", False, "one\r\ntwo"),
        ("C:\\Users\\me", False, "c:\\users\\ME"),
        ("校验和", False, "什么是校验和？"),
        ("ÜBER größe", False, "über GRÖẞE"),
        ("привет", False, "ПРИВЕТ"),
        ("οδος", False, "ΟΔΟΣ"),
        ("istanbul", False, "İstanbul"),
        ("𠮷田", False, "𠮷田"),
        ("colou?r (red|blue)+$", True, "first\nColor blue\nlast"),
        (r"(?x) err or \s \d+", True, "Error 42"),
        ("(?<!un)done(?!ness)", True, "done"),
        ("(never)?(either|or)", True, "or"),
    ],
)
def test_lines_that_show_a_match_are_chosen_and_others_are_not(query, regex, text):
    found = Query(query, regex=regex)
    assert found.pattern.search(text)
    assert list(found.lines(OTHER + OTHER.join(logged(text)) + OTHER)) == logged(text)


@pytest.mark.parametrize(("query", "regex"), [("=>", False), ("🎉", False), (r"\d{4}", True), ("word|[xy]", True)])
def test_a_query_that_requires_no_word_looks_at_every_line(query, regex):
    assert list(Query(query, regex=regex).lines(OTHER + b"\n" + b"last")) == [OTHER, b"\n", b"last"]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.text(st.sampled_from('aksKſıİßẞµμǅ中_ "\\\n\t/<\x1b😀'), min_size=1, max_size=8).filter(str.strip))
def test_no_match_is_lost_to_escaping_or_case(query):
    found = Query(query)
    for text in (query, query.upper(), query.lower(), query.swapcase()):
        if re.search(re.escape(query), text, re.IGNORECASE):
            assert list(found.lines(b"".join(logged(text)))) == logged(text)


@pytest.mark.parametrize(("query", "regex"), [(" ", False), ("a" * 2001, False), ("(", True), ("a{99999999999}", True)])
def test_a_bad_query_is_refused(query, regex):
    with pytest.raises(UsageError):
        Query(query, regex=regex)
