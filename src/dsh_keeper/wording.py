"""Sizes, counts, times and foreign text as people should read them."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

# Control characters and direction overrides could drive a terminal or disguise a line.
_UNSAFE = {
    code: f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"
    for code in (*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A))
    if chr(code) not in "\t\n"
}
_LATEST_MS = 32_503_680_000_000  # the year 3000: Windows cannot convert later times to local ones


def inert(text: str) -> str:
    """Text that only prints. Tabs and line breaks stay."""
    return text.replace("\r\n", "\n").translate(_UNSAFE)


def one_line(text: str, limit: int = 80) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def size(number: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if number < 1024 or unit == "GiB":
            break
        number /= 1024
    return f"{number:.0f} B" if unit == "B" else f"{number:.1f} {unit}"


def moment(milliseconds: int) -> datetime:
    """A stored time. Logs come from anywhere, so it is clamped to what every platform can show."""
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=min(max(milliseconds, 86_400_000), _LATEST_MS))


def short_time(when: datetime) -> str:
    """Local time for a column."""
    return when.astimezone().isoformat(" ", "minutes")[:16]


def local_time(when: datetime | None) -> str:
    """For example `2027-01-02 18:04:11 (UTC-03:00)`."""
    if when is None:
        return "never"
    text = when.astimezone().isoformat(" ", "seconds")
    return f"{text[:19]} (UTC{text[19:]})"
