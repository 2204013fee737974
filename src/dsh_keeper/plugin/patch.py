"""The plugin's row in the home's `cordis.patch.yml`.

The file is the user's. It is parsed only to find positions, and edited as text, so that all else keeps its bytes.
"""

from __future__ import annotations

import json
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import CollectionNode, MappingNode, Node, ScalarNode, SequenceNode

from dsh_keeper.history.plugin_health import PACKAGE, PATCH_FILE
from dsh_keeper.reports import KeeperError
from dsh_keeper.storage import disk

_ID, _ENTRY = "dsh-keeper", f"./{PACKAGE}/index.js"
_BLOCK_ROW = ("- insert:", f"    - id: {_ID}", f"      name: {_ENTRY}")
_FLOW_ROW = json.dumps({"insert": [{"id": _ID, "name": _ENTRY}]})
_BOM = "\ufeff"
_MAX_BYTES = 1 << 20


class Patch:
    """Reading it raises if the host could not boot with it."""

    def __init__(self, home: Path) -> None:
        self.path = (home / PATCH_FILE).resolve()  # a link into the user's dotfiles stays a link
        self._exists, self._is_link = self.path.exists(), (home / PATCH_FILE).is_symlink()
        try:
            if self._exists and self.path.stat().st_size > _MAX_BYTES:
                raise ValueError("it is larger than 1 MiB")
            text = self.path.read_bytes().decode() if self._exists else ""
            self._bom, self._text = _BOM * text.startswith(_BOM), text.removeprefix(_BOM)
            self._rows = _parse(self._text)
        except (ValueError, YAMLError, RecursionError) as error:
            raise self._refusal(f"cannot be read ({_cause(error)}). Correct it and save it as UTF-8") from None
        self._newline = "\r\n" if "\r\n" in self._text else "\n"

    def add_row(self) -> bool:
        """Returns whether the file changed."""
        if _find(self._rows):
            return False
        text, rows = self._text, self._rows
        if rows and rows.flow_style and rows.value:
            at = rows.start_mark.index + 1
            return self._save(f"{text[:at]}{_FLOW_ROW}, {text[at:]}", present=True)
        at, indent = len(text), ""
        if rows and rows.value:
            at, indent = rows.end_mark.index, " " * rows.start_mark.column
        elif rows:  # `[]`
            text = text[: rows.start_mark.index] + text[rows.end_mark.index :].removeprefix(self._newline)
            at = len(text)
        gap = self._newline * (at > 0 and text[at - 1] != "\n")
        row = "".join(indent + line + self._newline for line in _BLOCK_ROW)
        return self._save(text[:at] + gap + row + text[at:], present=True)

    def remove_row(self) -> bool:
        """Returns whether the file changed."""
        if not (found := _find(self._rows)):
            return False
        text = self._text
        while found:
            text = _without(text, *found)
            found = _find(rows := _parse(text))
        if not text.strip() and not self._is_link:
            disk.delete(self.path)
            return True
        if not rows:  # the host does not boot with only comments
            text += self._newline * (not text.endswith("\n")) + "[]" + self._newline
        return self._save(text, present=False)

    def _save(self, text: str, *, present: bool) -> bool:
        try:
            is_sound = (rows := _parse(text)) is not None and bool(_find(rows)) == present
        except (ValueError, YAMLError):
            is_sound = False
        if not is_sound:
            advice = f"{'Add' if present else 'Remove'} the row {_FLOW_ROW} yourself"
            raise self._refusal(f"has a shape that keeper cannot edit safely. {advice}")
        mode = self.path.stat().st_mode & 0o777 if self._exists else 0o600
        disk.save(self.path, (self._bom + text).encode(), mode=mode)
        return True

    def _refusal(self, reason: str) -> KeeperError:
        return KeeperError("BAD_PATCH_FILE", f"{self.path} {reason}, then run the command again.")


def _cause(error: Exception) -> str:
    """Without the excerpt that the parser adds: rows can hold credentials."""
    mark = getattr(error, "problem_mark", None)
    return f"it is not valid YAML at line {mark.line + 1}" if mark else str(error).partition("\n")[0]


def _parse(text: str) -> SequenceNode | None:
    root = YAML(typ="safe", pure=True).compose(text)
    if root is None or (isinstance(root, ScalarNode) and not root.value):
        return None
    if not isinstance(root, SequenceNode):
        raise ValueError("it is not a list of rows")
    return root


def _value(node: Node, key: str) -> Node | None:
    pairs = node.value if isinstance(node, MappingNode) else ()
    return next((value for name, value in pairs if name.value == key), None)


def _find(rows: SequenceNode | None) -> tuple[SequenceNode, Node] | None:
    """Our entry and the list that holds it: the whole row, unless the user has put other entries into that."""
    for row in rows.value if rows else ():
        entries = _value(row, "insert")
        for entry in entries.value if isinstance(entries, SequenceNode) else ():
            if (name := _value(entry, "name")) and name.value == _ENTRY:
                assert rows
                assert isinstance(entries, SequenceNode)
                return (rows, row) if len(entries.value) == 1 else (entries, entry)
    return None


def _without(text: str, holder: SequenceNode, item: Node) -> str:
    start, last = item.start_mark.index, item
    while isinstance(last, CollectionNode) and not last.flow_style:  # a block's own end lies past later comments
        last = last.value[-1][1] if isinstance(last, MappingNode) else last.value[-1]
    end = last.end_mark.index
    if holder.flow_style:
        return text[:start] + text[end:].lstrip().removeprefix(",").removeprefix(" ")
    start = text.rfind("\n", 0, text.rfind("-", 0, start)) + 1
    return text[:start] + text[end:].partition("\n")[2]
