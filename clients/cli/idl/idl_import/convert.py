"""Turns declarations into messages and enums, and gives them their names and numbers."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from . import names
from .model import Declaration, Member, Name
from .previous import Numbering, prefixes
from .sources import Sources


@dataclass
class Field:
    """With no type, an enum's label."""

    name: str
    type: str = ""  # a scalar or a full name
    repeated: bool = False
    comments: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # for the end of its line
    number: int = 0


@dataclass
class Definition:
    """`kind` is message or enum, or comment for what has only `comments`."""

    kind: str
    name: Name
    comments: list[str] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)
    oneof: str = ""
    reserved: set[int] = field(default_factory=set)
    nested: list[Definition] = field(default_factory=list)


class Converter:
    def __init__(self, sources: Sources, old: dict[Name, Numbering]) -> None:
        self.sources = sources
        self.old: dict[Name, Numbering] = defaultdict(Numbering, old)
        self.notes: list[str] = []
        self.renamed: dict[Name, Name] = {(): ()}  # each module's and type's name in protobuf
        self.taken: dict[Name, set[str]] = defaultdict(set)  # the types and labels of each scope
        self.name_types()

    def note(self, place: Declaration | Member, text: str) -> None:
        self.notes.append(f"{place.file}:{place.line}: {text}")

    def note_name(self, place: Declaration | Member, name: str, chosen: str) -> None:
        if chosen != name:
            self.note(place, f"{name} would clash in generated code, so it is named {chosen}")

    def name_types(self) -> None:
        """Names all that was read, so that a name does not depend on what is selected."""
        declared = self.sources.declarations
        types = [name for name, each in declared.items() if each.is_type]
        old = prefixes(self.old)
        in_c: dict[Name, set[str]] = defaultdict(set)
        # Outer scopes go first, and in each scope the names that are already in use.
        scopes = dict.fromkeys(name[: n + 1] for name in types for n in range(len(name)))
        for each in declared.values():
            scopes.update(dict.fromkeys(each.module[: n + 1] for n in range(len(each.module))))
        for name in sorted(scopes, key=lambda name: (len(name), name not in old)):
            scope = self.renamed[name[:-1]]

            def is_free(word: str, scope: Name = scope, is_type: bool = name in declared) -> bool:
                reserved = names.is_reserved(word) or word in names.TYPES
                return not reserved and not (is_type and names.camel(word) in in_c[scope])

            chosen = names.choose(name[-1], f"{name[-1]}_", is_free)
            self.renamed[name] = (*scope, chosen)
            self.taken[scope].add(chosen)
            in_c[scope].add(names.camel(chosen))

    def select(self, given: list[str], old_text: str) -> list[Declaration]:
        """What the given files declare, what was imported before, and all that those need."""
        declared = self.sources.declarations
        pending = [
            name
            for name, each in declared.items()
            if each.kind != "scope"
            and (
                each.file in given
                or (self.renamed[name] in self.old if each.is_type else each.text in old_text)
            )
        ]
        wanted: set[Name] = set()
        while pending:
            name = pending.pop()
            if name in declared and name not in wanted:
                wanted.add(name)
                pending += [name[:-1], *declared[name].uses]
        return [each for name, each in declared.items() if name in wanted]

    def comments(self, place: Declaration | Member, is_label: bool = False) -> list[str]:
        name = place.name if isinstance(place, Member) else place.name[-1]
        return self.sources.comments[place.file].of(name, place.line, is_label)

    def number(self, made: Definition, place: Declaration) -> None:
        """Keeps the earlier numbers. No number is given out twice."""
        old = self.old[made.name]
        used = old.reserved | set(old.numbers.values())
        following = max(used, default=-1 if made.kind == "enum" else 0) + 1
        for each in made.fields:
            if old.types.get(each.name) == (each.repeated, each.type):
                each.number = old.numbers[each.name]
                continue
            if each.name in old.numbers:
                self.note(
                    place,
                    f"{made.name[-1]}.{each.name} has another type, so it gets a new number; a "
                    "channel that has the old type in use refuses this one, unless you rename the "
                    "field",
                )
            each.number = following
            following += 1
        made.reserved = used - {each.number for each in made.fields}

    def add_labels(self, made: Definition, enum: Declaration) -> None:
        scope, name = made.name[:-1], made.name[-1]
        old = self.old[made.name].numbers
        own = {each.name for each in enum.members}
        generated = {f"{name}_{end}" for end in ("MIN", "MAX", "ARRAYSIZE", "Name", "Parse")}
        zero = next((label for label, number in old.items() if number == 0), None)
        keys: set[str] = set()
        chosen: dict[str, str] = {}

        def is_free(label: str) -> bool:
            return not (
                names.is_reserved(label)
                or label in names.LABELS
                or label in generated
                or label in self.taken[scope]
                or names.label_key(name, label) in keys
                or label.upper() in map(str.upper, chosen.values())
                or (label.endswith("_VALUE") and label.removesuffix("_VALUE") in own)
            )

        def take(label: str) -> str:
            self.taken[scope].add(label)
            keys.add(names.label_key(name, label))
            return label

        for each in sorted(enum.members, key=lambda each: each.name not in old):
            label = names.choose(each.name, f"{name}_{each.name}", is_free, old.keys() - own)
            chosen[each.name] = take(label)
        for each in enum.members:
            self.note_name(each, each.name, chosen[each.name])
            made.fields.append(Field(chosen[each.name], comments=self.comments(each, True)))
        self.number(made, enum)
        if zero and 0 in made.reserved:
            made.reserved.remove(0)
            moved = any(
                zero == label.name
                for other in self.sources.declarations.values()
                if other.kind == "enum" and other.name[:-1] == enum.name[:-1]
                for label in other.members
            )
            label = names.choose(f"{name}_UNUSED" if moved else zero, f"{name}_UNUSED", is_free)
            remark = "no longer in the IDL, but protobuf needs a label for 0"
            made.fields.append(Field(take(label), remarks=[remark]))
        made.fields.sort(key=lambda each: each.number != 0)

    def name_fields(self, made: Definition, struct: Declaration) -> dict[str, str]:
        old = self.old[made.name].numbers
        own = {each.name for each in struct.members}
        folded: set[str] = set()
        generated: set[str] = set()
        chosen: dict[str, str] = {}
        # Of "data" and "data_size", the second gives way, unless it was there first.
        for each in sorted(struct.members, key=lambda each: (each.name not in old, len(each.name))):
            assert each.type
            target = self.sources.declarations.get(each.type.target)
            kind = each.type.scalar
            if target or "." in kind:
                kind = "enum" if target and target.kind == "enum" else "message"
            repeated = each.type.depth > 0

            def is_free(word: str, repeated: bool = repeated, kind: str = kind) -> bool:
                further = names.accessors(word, repeated, kind)
                return not (
                    names.is_taken_field(word)
                    or word.lower() in generated
                    or word.lower() == made.name[-1]
                    or names.fold(word) in folded
                    or word in self.taken[made.name]
                    or further & {name.lower() for name in chosen.values()}
                )

            name = names.choose(each.name, f"{each.name}_field", is_free, old.keys() - own)
            chosen[each.name] = name
            folded.add(names.fold(name))
            generated.update(names.accessors(name, repeated, kind))
        self.taken[made.name].update(chosen.values())
        return chosen

    def fresh_name(self, scope: Name, name: str) -> str:
        folded = {names.fold(each) for each in (*self.taken[scope], *scope)}
        name = names.choose(name, name, lambda word: names.fold(word) not in folded)
        self.taken[scope].add(name)
        return name

    def add_fields(self, made: Definition, struct: Declaration) -> None:
        chosen = self.name_fields(made, struct)
        if struct.kind == "union":
            made.oneof = self.fresh_name(made.name, "member")
        for each in struct.members:
            assert each.type
            self.note_name(each, each.name, chosen[each.name])
            written = each.type.scalar or ".".join(self.renamed[each.type.target])
            what = f"{struct.name[-1]}.{each.name}"
            if each.type.inexact:
                self.note(
                    each,
                    f"{what} is {each.type.inexact}, which has no exact equivalent; "
                    f"it becomes {written}",
                )
            if len(each.cases) > 1 or "default" in each.cases:
                self.note(
                    each, f"{what} may stand for several cases, and a oneof does not say which"
                )
            # A repeated field can be neither repeated again nor part of a oneof.
            repeated = each.type.depth > 0 and not made.oneof
            for _ in range(each.type.depth - repeated):
                name = self.fresh_name(made.name, f"{names.camel(each.name)}List")
                holder = Definition("message", (*made.name, name))
                holder.fields = [Field("items", written, repeated=True)]
                self.number(holder, struct)
                made.nested.append(holder)
                written = ".".join(holder.name)
            comments = [] if struct.kind == "list" else self.comments(each)
            remarks = list(filter(None, [*each.cases, each.type.spelling]))
            made.fields.append(Field(chosen[each.name], written, repeated, comments, remarks))
        self.number(made, struct)

    def convert(self, selected: list[Declaration]) -> dict[Name, Definition]:
        """The outermost definitions, by their names in IDL."""
        definitions: dict[Name, Definition] = {}
        for each in selected:
            kind = "enum" if each.kind == "enum" else "message" if each.is_type else "comment"
            made = Definition(kind, self.renamed.get(each.name, ()), self.comments(each))
            if each.text:
                made.comments.append(each.text)
            if each.kind == "enum":
                self.add_labels(made, each)
            elif each.is_type:
                self.add_fields(made, each)
            if each.is_type:
                self.note_name(each, ".".join(each.name), ".".join(made.name))
            definitions[each.name] = made
        for each in selected:
            if each.name != each.outermost:
                definitions[each.name[:-1]].nested.append(definitions[each.name])
        return {
            each.name: definitions[each.name] for each in selected if each.name == each.outermost
        }
