"""The text of a .proto file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from . import names
from .convert import Definition
from .layout import ProtoFile
from .model import ANY, Name
from .previous import resolve


def flatten(definitions: Iterable[Definition]) -> Iterator[Definition]:
    for each in definitions:
        if each.kind != "comment":
            yield each
            yield from flatten(each.nested)


def shortest(full: str, scope: Name, known: set[Name]) -> str:
    """The shortest way to write a type's name in a scope."""
    if full in names.SCALARS:
        return full
    parts = full.split(".")
    for start in reversed(range(len(parts))):
        written = ".".join(parts[start:])
        if parts[start] not in names.STATEMENTS and resolve(written, scope, known) == full:
            return written
    return f".{full}"


def comment(lines: list[str]) -> list[str]:
    return [f"// {line}".replace("\0", "").rstrip() for line in lines]


def indent(lines: list[str]) -> list[str]:
    return [f"  {line}".rstrip() for line in lines]


def render_definition(made: Definition, known: set[Name]) -> list[str]:
    if made.kind == "comment":
        return comment(made.comments)
    fields = []
    for each in made.fields:
        label = "repeated " if each.repeated else ""
        written = f"{shortest(each.type, made.name, known)} " if each.type else ""
        remark = f" // {', '.join(each.remarks)}" if each.remarks else ""
        fields += [*comment(each.comments), f"{label}{written}{each.name} = {each.number};{remark}"]
    if made.oneof:
        fields = [f"oneof {made.oneof} {{", *indent(fields), "}"]
    if made.reserved:
        fields.append(f"reserved {', '.join(map(str, sorted(made.reserved)))};")
    blocks = [*(render_definition(each, known) for each in made.nested), fields]
    body = [line for block in blocks if block for line in ("", *block)][1:]
    return [*comment(made.comments), f"{made.kind} {made.name[-1]} {{", *indent(body), "}"]


def render(
    file: ProtoFile, source: str, package: Name, contents: list[Definition], known: set[Name]
) -> str:
    """`source` is the IDL file's path from the .proto file's folder."""
    types = list(flatten(contents))
    imports = sorted(each.name for each in file.imports)
    if any(field.type == ANY for each in types for field in each.fields):
        imports.append("google/protobuf/any.proto")
    symbols = {each.name[-1] for each in types}
    symbols |= {field.name for each in types if each.kind == "enum" for field in each.fields}
    outer = f"{names.camel(Path(file.name).stem)}Proto"
    outer = names.choose(outer, outer, lambda word: word not in symbols and word not in package)
    options = [f'option java_outer_classname = "{outer}";']
    # Java cannot import from the unnamed package, and a class hides a package of its name.
    if not package or package[0] in symbols or any(package[0] in name[1:] for name in known):
        options.append(f'option java_package = "{".".join(("idl", *package))}";')
    blocks = [
        [
            f'// Written by ncs idl import from "{source}".',
            "// Keep this file: the next import takes the numbers from it, and replaces all else.",
        ],
        ['syntax = "proto3";'],
        [f"package {'.'.join(package)};"] if package else [],
        [f'import "{name}";' for name in imports],
        options,
        *(render_definition(each, known) for each in contents),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
