"""Reads the numbers that an earlier import gave out, however its files were formatted since."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .model import InputError, Name
from .names import SCALARS
from .sources import read_text

MARK = re.compile(
    r'(?://|\*)\s*Written[\s/*]+by[\s/*]+ncs[\s/*]+idl[\s/*]+import[\s/*]+from[\s/*]+"(.*?)"'
)
TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\])*"|'[^']*'|[\w.]+|\S)""", re.DOTALL)


@dataclass
class Numbering:
    """Of one message or enum."""

    numbers: dict[str, int] = field(default_factory=dict)
    types: dict[str, tuple[bool, str]] = field(default_factory=dict)  # repeated, and the type
    reserved: set[int] = field(default_factory=set)


@dataclass
class OldFile:
    path: Path
    source: Path
    text: str
    package: Name = ()
    imports: list[str] = field(default_factory=list)
    types: dict[Name, Numbering] = field(default_factory=dict)


def resolve(written: str, scope: Name, known: Container[Name]) -> str:
    """The full name that protoc takes a type's name for. `known` has the types and packages."""
    if written not in SCALARS:
        for length in range(len(scope), 0, -1):
            if (*scope[:length], written.split(".")[0]) in known:
                return ".".join((*scope[:length], written))
    return written.lstrip(".")


def prefixes(names: Iterable[Name]) -> set[Name]:
    """The names, and the scopes that hold them."""
    return {name[: length + 1] for name in names for length in range(len(name))}


def read_statement(numbering: Numbering, words: list[str]) -> None:
    if words[0] == "reserved":
        for first, last in re.findall(r"(?<!\S)(\d\w*)(?: to (\d\w*))?", " ".join(words)):
            numbering.reserved.update(range(int(first, 0), int(last or first, 0) + 1))
    elif words[0] != "option":
        at = words.index("=")
        name = words[at - 1]
        numbering.numbers[name] = int(words[at + 1], 0)
        numbering.types[name] = (words[0] == "repeated", words[at - 2] if at > 1 else "")


def parse(old: OldFile) -> None:
    scopes: list[Name] = []
    words: list[str] = []
    for token in filter(None, TOKEN.findall(old.text)):
        if token == "{":
            kind, name = words
            outer = scopes[-1] if scopes else old.package
            scopes.append(outer if kind == "oneof" else (*outer, name))
            old.types.setdefault(scopes[-1], Numbering())
        elif token == "}":
            scopes.pop()
        elif token != ";":
            words.append(token)
            continue
        elif words and scopes:
            read_statement(old.types[scopes[-1]], words)
        elif words[:1] == ["package"]:
            old.package = tuple(words[1].split("."))
        elif words[:1] == ["import"]:
            old.imports.append(words[-1][1:-1])
        words = []
    if scopes or words:
        raise ValueError("it ends in the middle of a declaration")


def read_folder(folder: Path) -> list[OldFile]:
    """The files in the folder that an import wrote."""
    files = []
    for path in sorted(filter(Path.is_file, folder.glob("*.proto"))):
        text = read_text(path)
        if mark := MARK.search(text):
            files.append(OldFile(path, folder / mark[1], text))
            try:
                parse(files[-1])
            except (ValueError, IndexError) as error:
                raise InputError(
                    f"cannot read the numbers in {path}, as it is damaged; restore it, or delete "
                    "it to have its fields numbered anew"
                ) from error
    known = prefixes(name for old in files for name in old.types)
    for old in files:
        for scope, numbering in old.types.items():
            for name, (repeated, written) in numbering.types.items():
                numbering.types[name] = (repeated, resolve(written, scope, known))
    return files
