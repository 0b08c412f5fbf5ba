"""From text such as "C(g)[T.b] - 2 * x = 1, z" to programs.

Names may hold any character, so no tokeniser can split the text without knowing them. Wherever an operand is due,
the longest stretch that is a parameter's name is taken for it. A number is always a number.
"""

import re

from robustboot._data.names import Names, unknown

from .expressions import FUNCTIONS, Side

MAX_DEPTH = 50
MAX_LENGTH = 100_000

NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
QUOTED = re.compile(r"`([^`]*)`")
CALL = re.compile(r"(?:np\.)?(\w+)\s*\(")
OPERAND_END = re.compile(r"[-+*/^),=]|\Z")
SPACE = re.compile(r"\s*")


class _Parser:
    def __init__(self, text: str, names: Names) -> None:
        self.text, self.names, self.at, self.depth = text, names, 0, 0
        self.longest = 2 * max(map(len, names.names)) + 8  # with room for the user's own spaces
        self.program: list[int | float | str] = []

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def take(self, *symbols: str) -> str | None:
        self.match(SPACE)
        symbol = next((symbol for symbol in symbols if self.text.startswith(symbol, self.at)), None)
        self.at += len(symbol or "")
        return symbol

    def error(self, expected: str) -> ValueError:
        rest = self.text[self.at :].strip()
        return ValueError(f"cannot read {self.text!r}: expected {expected} {f'at {rest!r}' if rest else 'at its end'}")

    def statements(self) -> list[list[Side]]:
        statements = [[self.side()]]
        while symbol := self.take(",", "==", "="):
            if symbol == ",":
                statements.append([])
            statements[-1].append(self.side())
        if self.at < len(self.text):
            raise self.error("an operator")
        return statements

    def side(self) -> Side:
        start, self.program = self.at, []
        self.sum()
        return Side(self.text[start : self.at].strip(), tuple(self.program))

    def sum(self) -> None:
        self.product()
        while symbol := self.take("+", "-"):
            self.product()
            self.program.append(symbol)

    def product(self) -> None:
        self.power()
        while symbol := self.take("*", "/"):
            self.power()
            self.program.append(symbol)

    def power(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ValueError(f"an expression is nested more than {MAX_DEPTH} deep")
        self.operand()
        if self.take("**", "^"):
            self.power()
            self.program.append("**")
        self.depth -= 1

    def operand(self) -> None:
        self.match(SPACE)
        start = self.at
        if (place := self.name()) is not None:
            self.program.append(place)
        elif quoted := self.match(QUOTED):
            self.program.append(self.names.place(quoted[1]))
        elif sign := self.take("+", "-"):
            self.power()
            self.program += [-1.0, "*"] if sign == "-" else []
        elif number := self.match(NUMBER):
            self.program.append(float(number[0]))
        elif self.take("("):
            self.bracketed()
        elif (call := self.match(CALL)) and call[1] in FUNCTIONS:
            self.bracketed()
            self.program.append(call[1])
        else:
            self.at = start
            raise self.unknown_operand()

    def bracketed(self) -> None:
        self.sum()
        if not self.take(")"):
            raise self.error("an operator or ')'")

    def name(self) -> int | None:
        """The place of the longest name that starts here and that an operator could follow."""
        number = NUMBER.match(self.text, self.at)
        ends = OPERAND_END.finditer(self.text, number.end() if number else self.at + 1, self.at + self.longest)
        for end in reversed([end.start() for end in ends if end[0] or end.start() == len(self.text)]):
            stretch = self.text[self.at : end]
            for name in dict.fromkeys([stretch, stretch.rstrip()]):
                if not NUMBER.fullmatch(name.rstrip()) and (place := self.names.find(name)) is not None:
                    self.at = end
                    return place
        return None

    def unknown_operand(self) -> ValueError:
        """It runs to the first operator outside brackets."""
        end, depth = self.at, 0
        while end < len(self.text) and (depth or not OPERAND_END.match(self.text, end)):
            depth += (self.text[end] in "([") - (self.text[end] in ")]")
            end += 1
        if not (name := self.text[self.at : end].strip()):
            return self.error("a parameter or a number")
        error = unknown("a parameter", name, self.names.names)
        if re.search("[<>]", name):
            return ValueError(f"{error}\nTests are two-sided, and are written with =.")
        if (call := CALL.match(name)) and not any(call[0] in known for known in self.names.names):
            return ValueError(f"{error}\nThe functions are {', '.join(FUNCTIONS)}.")
        return error


def parse(text: str, names: Names) -> list[list[Side]]:
    """The statements between the commas, each as its sides between the equals signs."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"an expression has {len(text):,} characters, over the limit of {MAX_LENGTH:,}; give a matrix")
    if (place := names.find(text)) is not None:
        return [[Side(text, (place,))]]
    return _Parser(text, names).statements()
