"""PowerShell's binding of arguments to parameters, which may be abbreviated or given by position."""

from __future__ import annotations

from typing import NamedTuple

from dsh_keeper.guard.shell.words import Words

_COMMON = "erroraction warningaction informationaction progressaction errorvariable outvariable credential encoding"
_SYNONYMS = {
    "ea": "erroraction",
    "wa": "warningaction",
    "ev": "errorvariable",
    "wi": "whatif",
    "args": "argumentlist",
    **dict.fromkeys(("literalpath", "literal", "lp", "pspath", "filepath"), "path"),
}


class Argument(NamedTuple):
    parameter: str | None
    values: Words


def flattened(arguments: list[Argument]) -> Words:
    """The arguments as a native program receives them."""
    return [word for name, values in arguments for word in ([f"-{name}", *values] if name else values)]


class Bound:
    """`positional` and `named` list the parameters that take a value. Any other is a switch."""

    def __init__(self, arguments: list[Argument], positional: str, named: str = "") -> None:
        self._values: dict[str, Words] = {}
        self._switches: Words = []
        self.surplus: Words = []
        valued = f"{positional} {named} {_COMMON}".split()
        loose: list[Words] = []
        rest = iter(arguments)
        for spelled, values in rest:
            if spelled is None:
                loose.append(values)
                continue
            given = spelled.lower() if spelled.lower() in valued else _SYNONYMS.get(spelled.lower(), spelled.lower())
            name = next((each for each in valued if each.startswith(given)), None)
            if name and given not in ("f", "r", "w"):
                self._values[name] = values or flattened([next(rest, Argument(None, []))])
            elif values not in (["False"], ["0"]):
                self._switches.append(given)
        for name in positional.split():
            if name not in self._values and loose:
                self._values[name] = loose.pop(0)
        self.surplus = [word for values in loose for word in values]

    def get(self, name: str) -> Words:
        return self._values.get(name, [])

    def has(self, *switches: str) -> bool:
        return any(switch.startswith(given) for switch in switches for given in self._switches)
