"""The declarations of an IDL file, reduced to what protobuf can express."""

from __future__ import annotations

from dataclasses import dataclass, field

Name = tuple[str, ...]
ANY = "google.protobuf.Any"


class InputError(Exception):
    """Bad input, which stops the import before anything is written."""


@dataclass
class Type:
    scalar: str = ""  # a type that protobuf has, or else `target` names a declaration
    target: Name = ()
    depth: int = 0  # how many sequences or array dimensions are around it
    spelling: str = ""  # as the IDL has it, if that says more
    inexact: str = ""  # what it was, if protobuf has no equivalent


@dataclass
class Member:
    """A field, or with no type an enum's label."""

    name: str
    file: str = field(compare=False)
    line: int = field(compare=False)
    type: Type | None = None
    cases: list[str] = field(default_factory=list)


@dataclass
class Declaration:
    """`kind` is struct, union, enum, list, scope, typedef or const.

    A list is a typedef that can be an event, and a scope is an interface or the like, which only
    holds declarations. The last two kinds become comments, with `text`.
    """

    kind: str
    name: Name
    module: Name
    file: str = field(compare=False)
    line: int = field(compare=False)
    members: list[Member] = field(default_factory=list)
    text: str = ""

    @property
    def is_type(self) -> bool:
        return self.kind not in ("typedef", "const")

    @property
    def outermost(self) -> Name:
        """The declaration that holds this one and lies directly in the module."""
        return self.name[: len(self.module) + 1]

    @property
    def uses(self) -> list[Name]:
        return [each.type.target for each in self.members if each.type and each.type.target]
