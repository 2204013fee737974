"""Files that change, kept as versions that name their parents."""

from __future__ import annotations

from collections.abc import Iterable

from dsh_keeper.history.device import Device, read_state, short_hash, write_state
from dsh_keeper.vault.records import FileVersion, Key, content_hash, now
from dsh_keeper.vault.writer import Writer


class Versions:
    """All versions of one file."""

    def __init__(self, key: Key | None, path: str, records: Iterable[FileVersion]) -> None:
        self.key, self.path = key, path
        self.by_id = {version.id: version for version in records if version.path == path}

    def heads(self) -> list[FileVersion]:
        """Those that no other continues, newest first."""
        parents = {parent for version in self.by_id.values() for parent in version.parents}
        heads = (version for version_id, version in self.by_id.items() if version_id not in parents)
        return sorted(heads, key=lambda version: (version.time, version.content), reverse=True)

    def ancestry(self, versions: Iterable[FileVersion]) -> dict[bytes, FileVersion]:
        """These versions and all that they came from."""
        found: dict[bytes, FileVersion] = {}
        waiting = [version.id for version in versions]
        while waiting:
            version_id = waiting.pop()
            if version_id in self.by_id and version_id not in found:
                found[version_id] = self.by_id[version_id]
                waiting.extend(found[version_id].parents)
        return found


class Bases:
    """The versions that this device's files were last captured from or restored to."""

    def __init__(self, device: Device) -> None:
        self._path = device.folder / "versions.json"
        self._bases: dict[str, list[bytes]] = read_state(self._path, dict[str, list[bytes]])
        self._changed = False

    def of(self, versions: Versions) -> list[FileVersion]:
        """First the version that the file was, then any that were put beside it."""
        return [versions.by_id[one] for one in self._bases.get(_name(versions), ()) if one in versions.by_id]

    def set(self, versions: Versions, bases: list[FileVersion]) -> None:
        ids = [version.id for version in bases]
        if self._bases.get(_name(versions)) != ids:
            self._bases[_name(versions)], self._changed = ids, True

    def capture(self, writer: Writer | None, versions: Versions, data: bytes) -> bool:
        """Whether `data` is a new version. It is stored unless there is no writer."""
        content, bases = content_hash(data), self.of(versions)
        if bases and bases[0].content == content:
            return False
        # Going back to older text is a change, but only the base can tell it from never having moved on.
        candidates = versions.heads() if bases else versions.by_id.values()
        same = next((version for version in candidates if version.content == content), None)
        if writer:
            own = [version for version in versions.heads() if version.device == writer.device]
            parents = tuple(version.id for version in bases or own)
            version = same or FileVersion(
                writer.device, now(), content, len(data), versions.key, versions.path, parents
            )
            if not same:
                writer.add(version, data)
            self.set(versions, [version])
        return not same

    def save(self) -> None:
        if self._changed:
            write_state(self._path, self._bases)


def _name(versions: Versions) -> str:
    return short_hash(f"{versions.key} {versions.path}")
