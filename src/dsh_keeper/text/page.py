"""A transcript as one HTML page, which runs nothing and loads nothing."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Iterator
from functools import lru_cache
from html import escape
from importlib.resources import files

from markdown_it import MarkdownIt
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from dsh_keeper.dsh.transcript import Attachment, Entry
from dsh_keeper.history.extract import Transcript
from dsh_keeper.text import transcript as words
from dsh_keeper.wording import inert, one_line

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_IMAGE_TYPES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}
# Some lexers take quadratic time, most of all within a line.
_MAX_HIGHLIGHTED_CHARS = 20_000
_MAX_HIGHLIGHTED_LINE = 500
_FORMATTER = HtmlFormatter(nowrap=True)


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(re.match(r"(?i)https?://|mailto:", url))


def as_page(transcript: Transcript) -> Iterator[str]:
    title = _text(words.title(transcript.heading))
    facts = "".join(f"<dt>{name}</dt><dd>{_text(value)}</dd>" for name, value in words.facts(transcript.heading))
    yield (
        f'<!doctype html>\n<html><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta http-equiv="x-dns-prefetch-control" content="off"><meta name="referrer" content="no-referrer">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>\n{_style()}</style></head>\n"
        f"<body><header><h1>{title}</h1><dl>{facts}</dl></header>\n<main>\n"
    )
    markdown = _Markdown("js-default", {"highlight": _highlighted, "breaks": True, "maxNesting": 20}).disable("image")
    for speaker, entry in words.with_speakers(transcript):
        if speaker:
            yield f'<h2 class="speaker">{speaker} <small>{words.when(entry)}</small></h2>\n'
        yield _entry(entry, markdown)
        for attachment in entry.attachments:
            yield _attachment(attachment, transcript)
    yield "</main></body></html>\n"


def _style() -> str:
    sheet = files(__package__).joinpath("page.css").read_text("utf-8")
    for scheme, style in (("light", "xcode"), ("dark", "github-dark")):
        rules = "\n".join(HtmlFormatter(style=style).get_token_style_defs("pre"))  # type: ignore[no-untyped-call]
        sheet += f"@media (prefers-color-scheme: {scheme}) {{\n{rules}\n}}\n"
    return sheet


def _entry(entry: Entry, markdown: MarkdownIt) -> str:
    if entry.kind in ("assistant", "reasoning") and len(entry.text) <= words.MAX_MARKDOWN_CHARS:
        body = markdown.render(inert(entry.text))
    elif entry.kind in ("call", "result"):
        body = f"<pre><code>{_text(entry.text)}</code></pre>"
    else:
        body = f'<p class="typed">{_text(entry.text)}</p>' if entry.text else ""
    classes, label = entry.kind + " failed" * entry.failed, _text(words.label(entry))
    if entry.kind in ("reasoning", "call", "result"):
        summary = f"<summary><b>{label}</b> {_text(one_line(entry.text[:1000], 160))}</summary>"
        return f'<details class="{classes}">{summary}{body}</details>\n'
    return f'<div class="{classes}">{f"<b>{label}</b>" if label else ""}{body}</div>\n' if label or body else ""


def _attachment(attachment: Attachment, transcript: Transcript) -> str:
    label = _text(words.attachment_label(attachment))
    data = transcript.image(attachment.sha256) if attachment.is_image else b""
    for magic, kind in _IMAGE_TYPES.items():
        if data.startswith(magic):
            return f'<img src="data:image/{kind};base64,{b64encode(data).decode()}" alt="{label}" title="{label}">\n'
    return f'<p class="attachment">{label}{" (not available)" * attachment.is_image}</p>\n'


def _highlighted(code: str, language: str, _attributes: str) -> str:
    """Empty where the code is to stay plain."""
    if len(code) > _MAX_HIGHLIGHTED_CHARS or max(map(len, code.split("\n"))) > _MAX_HIGHLIGHTED_LINE:
        return ""
    lexer = _lexer(language.lower())
    return highlight(code, lexer, _FORMATTER) if lexer else ""


@lru_cache(100)
def _lexer(language: str) -> Lexer | None:
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None
    return None if "raw" in lexer.aliases else lexer  # that one evaluates its input, and shows other text


def _text(text: str) -> str:
    return escape(inert(text))
