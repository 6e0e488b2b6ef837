"""The back end that omniidl loads. It prints a file's declarations as a pickle.

This runs in omniidl's own Python, which need not be the one that runs the rest.
"""

from __future__ import annotations

import json
import pickle
import sys
from collections.abc import Iterator
from typing import Any

from omniidl import idlast, idltype  # type: ignore[import-not-found]

from .model import ANY, Declaration, Member, Name, Type

# Each type's spelling in IDL, and its equivalent.
EXACT = {
    idltype.tk_boolean: ("boolean", "bool"),
    idltype.tk_float: ("float", "float"),
    idltype.tk_double: ("double", "double"),
    idltype.tk_short: ("short", "int32"),
    idltype.tk_long: ("long", "int32"),
    idltype.tk_longlong: ("long long", "int64"),
    idltype.tk_octet: ("octet", "uint32"),
    idltype.tk_ushort: ("unsigned short", "uint32"),
    idltype.tk_ulong: ("unsigned long", "uint32"),
    idltype.tk_ulonglong: ("unsigned long long", "uint64"),
    idltype.tk_char: ("char", "string"),
    idltype.tk_wchar: ("wchar", "string"),
    idltype.tk_string: ("string", "string"),
    idltype.tk_wstring: ("wstring", "string"),
}
INEXACT = {
    idltype.tk_any: ("any", ANY),
    idltype.tk_longdouble: ("long double", "double"),
    idltype.tk_fixed: ("fixed", "string"),
    idltype.tk_TypeCode: ("TypeCode", "string"),
    idltype.tk_objref: ("an object reference", "string"),
    idltype.tk_abstract_interface: ("an object reference", "string"),
    idltype.tk_local_interface: ("an object reference", "string"),
}
OTHER = ("a value type or native type", "bytes")


def spell(idl: Any, sizes: list[int]) -> str:
    if isinstance(idl, idltype.Declared):
        text = "::".join(idl.scopedName())
    elif isinstance(idl, idltype.Sequence):
        bound = f", {idl.bound()}" if idl.bound() else ""
        text = f"sequence<{spell(idl.seqType(), [])}{bound}>"
    elif isinstance(idl, idltype.Fixed):
        text = f"fixed<{idl.digits()}, {idl.scale()}>"
    else:
        text = {**EXACT, **INEXACT}.get(idl.kind(), OTHER)[0]
        if isinstance(idl, (idltype.String, idltype.WString)) and idl.bound():
            text += f"<{idl.bound()}>"
    return text + "".join(f"[{size}]" for size in sizes)


def reduce(idl: Any, sizes: list[int]) -> Type:
    """Follows typedefs, sequences and arrays down to the element."""
    result = Type(depth=len(sizes))
    if sizes or idl.kind() == idltype.tk_alias or getattr(idl, "bound", int)():
        result.spelling = spell(idl, sizes)
    original = spell(idl, sizes)
    while idl.kind() in (idltype.tk_alias, idltype.tk_sequence):
        if idl.kind() == idltype.tk_alias:
            result.depth += len(idl.decl().sizes())
            idl = idl.decl().alias().aliasType()
        else:
            result.depth += 1
            idl = idl.seqType()
    if isinstance(idl, idltype.Declared) and isinstance(
        idl.decl(),
        (idlast.Struct, idlast.StructForward, idlast.Union, idlast.UnionForward, idlast.Enum),
    ):
        result.target = tuple(idl.scopedName())
    elif idl.kind() == idltype.tk_octet and result.depth:
        result.scalar = "bytes"
        result.depth -= 1
    elif idl.kind() in EXACT:
        result.scalar = EXACT[idl.kind()][1]
    else:
        result.inexact, result.scalar = INEXACT.get(idl.kind(), OTHER)
        result.spelling = original
    return result


def literal(value: Any, kind: int) -> str:
    if kind == idltype.tk_enum:
        return str(value.identifier())
    if kind == idltype.tk_boolean:
        return "TRUE" if value else "FALSE"
    if kind == idltype.tk_wchar:
        value = chr(value)
    elif kind == idltype.tk_wstring:
        value = "".join(map(chr, value))
    elif kind == idltype.tk_string:
        # omniidl takes the UTF-8 that it is given for Latin-1.
        value = value.encode("latin-1").decode(errors="backslashreplace")
    return json.dumps(value, ensure_ascii=False)


def member(node: Any, idl: Any = None) -> Member:
    reduced = reduce(idl, node.sizes()) if idl else None
    return Member(node.identifier(), node.file(), node.line(), reduced)


def declare(kind: str, node: Any, module: Name) -> Declaration:
    return Declaration(kind, tuple(node.scopedName()), module, node.file(), node.line())


def walk(node: Any, module: Name) -> Iterator[Declaration]:
    if isinstance(node, idlast.Module):
        for each in node.definitions():
            yield from walk(each, tuple(node.scopedName()))
    elif isinstance(node, (idlast.Interface, idlast.Value, idlast.ValueAbs)):
        yield declare("scope", node, module)
        for each in node.declarations():
            yield from walk(each, module)
    elif isinstance(node, (idlast.Struct, idlast.Exception)):
        is_struct = isinstance(node, idlast.Struct)
        yield (found := declare("struct" if is_struct else "scope", node, module))
        for each in node.members():
            if each.constrType():
                yield from walk(each.memberType().decl(), module)
            if is_struct:
                found.members += [member(name, each.memberType()) for name in each.declarators()]
    elif isinstance(node, idlast.Union):
        yield (found := declare("union", node, module))
        if node.constrType():
            yield from walk(node.switchType().decl(), module)
        for each in node.cases():
            if each.constrType():
                yield from walk(each.caseType().decl(), module)
            found.members.append(member(each.declarator(), each.caseType()))
            found.members[-1].cases = [
                "default"
                if label.default()
                else f"case {literal(label.value(), label.labelKind())}"
                for label in each.labels()
            ]
    elif isinstance(node, idlast.Enum):
        yield (found := declare("enum", node, module))
        found.members = [member(each) for each in node.enumerators()]
    elif isinstance(node, idlast.Typedef):
        if node.constrType():
            yield from walk(node.aliasType().decl(), module)
        for each in node.declarators():
            reduced = reduce(node.aliasType(), each.sizes())
            yield (found := declare("typedef", each, module))
            found.text = f"typedef {spell(node.aliasType(), each.sizes())} {each.identifier()}"
            found.members = [Member("items", each.file(), each.line(), reduced)]
            if reduced.depth and reduced.target:
                found.kind = "list"
    elif isinstance(node, idlast.Const):
        yield (found := declare("const", node, module))
        value = literal(node.value(), node.constKind())
        found.text = f"const {spell(node.constType(), [])} {node.identifier()} = {value}"


def run(tree: Any, _arguments: list[str]) -> None:
    found = [each for node in tree.declarations() for each in walk(node, ())]
    pickle.dump(found, sys.stdout.buffer, protocol=4)
