"""Shares the types out among .proto files.

There is one for each module of each IDL file, as a .proto file has one package. Imports may form no
cycle, so a module that is opened again after one that uses it may take several.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from . import names
from .model import Declaration, InputError, Name
from .previous import OldFile

Node = TypeVar("Node", bound=Hashable)


@dataclass(eq=False)
class ProtoFile:
    source: str
    module: Name
    contents: list[Name] = field(default_factory=list)  # outermost declarations
    imports: set[ProtoFile] = field(default_factory=set)
    name: str = ""


def reach(start: Iterable[Node], following: Callable[[Node], Iterable[Node]]) -> set[Node]:
    seen, pending = set(), list(start)
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending += following(node)
    return seen


def share_out(selected: list[Declaration]) -> list[ProtoFile]:
    declared = {each.name: each for each in selected}
    uses: dict[Name, set[Name]] = {each.outermost: set() for each in selected}
    for each in selected:
        if each.is_type:
            uses[each.outermost].update(declared[name].outermost for name in each.uses)
    needs = {name: reach([name], uses.__getitem__) for name in uses}

    files: list[ProtoFile] = []
    homes: dict[Name, ProtoFile] = {}
    # A type needs more than any type that it uses, unless the two need each other.
    for name in sorted(uses, key=lambda name: len(needs[name])):
        if name in homes:
            continue
        first = declared[name]
        cycle = sorted(other for other in needs[name] if name in needs[other])
        for other in cycle:
            if declared[other].module != first.module:
                raise InputError(
                    f"{first.file}:{first.line}: {'::'.join(name)} and {'::'.join(other)} hold "
                    "each other, which protobuf allows only within a package; move them into one "
                    "module"
                )
        used = {homes[other] for each in cycle for other in uses[each] if other not in cycle}
        for home in files:
            if (home.source, home.module) == (first.file, first.module) and home not in reach(
                used - {home}, lambda file: file.imports
            ):
                break
        else:
            files.append(home := ProtoFile(first.file, first.module))
        home.imports |= used - {home}
        homes.update(dict.fromkeys(cycle, home))
    for name in uses:
        homes[name].contents.append(name)
    return list(dict.fromkeys(homes[name] for name in uses))


def source_of(old: OldFile, files: Iterable[str], homes: dict[Name, str]) -> str | None:
    """Which of the IDL files that were read `old` was made from. `homes` has each type's file.

    The IDL may have moved since, and another folder may have a file of the same name.
    """
    namesakes = [file for file in files if Path(file).name == old.source.name]
    for file in namesakes:
        if Path(file).resolve() == old.source.resolve():
            return file
    for file in namesakes:
        if any(homes.get(name) == file for name in old.types):
            return file
    return namesakes[0] if namesakes and not old.types and not old.source.exists() else None


def name_files(
    files: list[ProtoFile], renamed: dict[Name, Name], old: list[tuple[OldFile, str | None]]
) -> None:
    """`old` has the files that stay or are replaced, each with its source if that was read."""
    for earlier, source in old:
        for file in files:
            if not file.name and (file.source, renamed[file.module]) == (source, earlier.package):
                file.name = earlier.path.name
                break
    # The name of a file becomes that of a Python module and a Java class.
    taken = {names.fold(earlier.path.stem) for earlier, source in old if not source}
    taken |= {names.fold(Path(file.name).stem) for file in files if file.name}
    for file in files:
        if not file.name:
            stem = re.sub(r"\W", "_", Path(file.source).stem, flags=re.ASCII)
            stem = stem if stem[0].isalpha() else f"idl_{stem}"
            other = "_".join((stem, *file.module))
            stem = names.choose(stem, other, lambda word: names.fold(word) not in taken)
            taken.add(names.fold(stem))
            file.name = f"{stem}.proto"
