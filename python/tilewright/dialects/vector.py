"""The `vector` dialect."""

from . import _builders, _linalg_enum_gen

IteratorType = _linalg_enum_gen.IteratorType


class CombiningKind(_builders.LowerCase):
    """How a reduction combines two elements."""

    ADD = 0
    MUL = 1
    MINUI = 2
    MINSI = 3
    MINNUMF = 4
    MAXUI = 5
    MAXSI = 6
    MAXNUMF = 7
    AND = 8
    OR = 9
    XOR = 10
    MINIMUMF = 11
    MAXIMUMF = 12


class PrintPunctuation(_builders.Case):
    """What follows a printed value."""

    NoPunctuation = 0
    NewLine = 1
    Comma = 2
    Open = 3
    Close = 4

    def __str__(self) -> str:
        return "no_punctuation" if self == 0 else self.name.lower()


__getattr__ = _builders.add_builders(globals())
