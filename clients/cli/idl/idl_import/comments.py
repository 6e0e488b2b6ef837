"""Finds the comments of a declaration in its file.

omniidl can keep comments itself, but it gives the one at the end of a line to the next
declaration, and loses those in unions.
"""

from __future__ import annotations

import re
import textwrap

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL
)
DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|.)*", re.MULTILINE)
# How many lines omniidl may have read beyond a name when it notes the line.
LOOKAHEAD = 3


def blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def lines_of(comment: str) -> list[str]:
    """The comment's text without its markers, which include Doxygen's."""
    if comment.startswith("//"):
        return [re.sub(r"^//+!?<? ?", "", comment).rstrip()]
    first, _, rest = re.sub(r"^/\*+!?<?|\*+/$", "", comment).expandtabs().partition("\n")
    rest = textwrap.dedent(re.sub(r"(?m)^ *\*+", "", rest))
    return [line.rstrip() for line in f"{first.strip()}\n{rest}".strip().splitlines()]


class Comments:
    def __init__(self, text: str) -> None:
        found = COMMENT_OR_LITERAL.finditer(text)
        self.comments = [each for each in found if each[0].startswith("/")]
        code = COMMENT_OR_LITERAL.sub(lambda each: blank(each[0]), text)
        # A directive ends a statement, so that a file's licence goes to no declaration.
        self.code = DIRECTIVE.sub(lambda each: blank(each[0][:-1]) + ";", code) + "\n"
        self.starts = [0, *(each.end() for each in re.finditer("\n", self.code))]

    def of(self, name: str, line: int, is_label: bool = False) -> list[str]:
        """The comments above the declaration of `name`, and at the end of its line."""
        code, pattern = self.code, re.compile(rf"\b_?{name}\b")
        for number in range(min(line, len(self.starts) - 1), max(line - 1 - LOOKAHEAD, 0), -1):
            if found := list(pattern.finditer(code, *self.starts[number - 1 : number + 1])):
                break
        else:
            return []  # a macro made the name
        begin, end = found[-1].span()
        before = max(code.rfind(mark, 0, begin) for mark in (";{}," if is_label else ";{}"))
        above = code.find("\n", before) if before >= 0 else 0
        line_end = code.find("\n", end)
        if not re.fullmatch(r"[^;,{}]*([;,{]|\{[^{}]*\}\s*;)?[\s};]*", code[end:line_end]):
            line_end = end  # another declaration follows on this line
        return [
            text
            for each in self.comments
            if above <= each.start() < begin or end <= each.start() < line_end
            for text in lines_of(each[0])
        ]
