"""Runs an import, and writes its files once all of them are known to be good."""

from __future__ import annotations

import os
import re
import signal
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from . import layout
from .convert import Converter
from .model import ANY, InputError
from .previous import OldFile, prefixes, read_folder
from .render import flatten, render
from .sources import Sources


def plan(
    sources: Sources, given: list[str], folder: Path
) -> tuple[dict[str, str | None], list[str]]:
    """The text of each file, or None for one to remove, and the notes for the user."""
    earlier = read_folder(folder)
    converter = Converter(sources, {name: old.types[name] for old in earlier for name in old.types})
    selected = converter.select(given, "".join(old.text for old in earlier))
    definitions = converter.convert(selected)
    notes = converter.notes
    homes = {converter.renamed[each.name]: each.file for each in selected if each.is_type}
    made = {each.name for each in flatten(definitions.values())}

    pairs: list[tuple[OldFile, str | None]] = []
    texts: dict[str, str | None] = {}
    for old in earlier:
        source = layout.source_of(old, sources.comments, homes)
        moved = old.types.keys() & made
        outermost = {name for name in old.types if len(name) == len(old.package) + 1}
        if not source and moved and (old.source.exists() or not outermost <= moved):
            raise InputError(
                f"{'.'.join(min(moved))} is also in {old.path}; give {old.source.name} too if the "
                "type has moved from there, or else import into another folder"
            )
        if source or moved:
            texts[old.path.name] = None
        if source or not moved:
            pairs.append((old, source))
    files = layout.share_out(selected)
    layout.name_files(files, converter.renamed, pairs)

    known = prefixes([*made, tuple(ANY.split("."))])
    known |= prefixes(converter.renamed[file.module] for file in files)
    for file in files:
        if os.path.lexists(folder / file.name) and all(
            old.path.name != file.name for old in earlier
        ):
            raise InputError(
                f"{folder / file.name} was not written by ncs idl import; move it away, or import "
                "into another folder"
            )
        source = os.path.relpath(Path(file.source).resolve(), folder.resolve())
        contents = [definitions[name] for name in file.contents]
        texts[file.name] = render(file, source, converter.renamed[file.module], contents, known)

    kept = {
        file.name: {each.name for each in flatten(definitions[name] for name in file.contents)}
        for file in files
    }
    shrunk = {
        old.path.name
        for old in earlier
        if old.path.name in texts and old.types.keys() - kept.get(old.path.name, set())
    }
    for old in earlier:
        if old.path.name not in texts and (lost := shrunk.intersection(old.imports)):
            notes.append(f"{old.path}: {min(lost)} has lost types; import {old.source.name} again")
    used = {each.file for each in selected}
    notes += [f"{file}: it declares nothing to convert" for file in given if file not in used]
    return texts, notes


def write(folder: Path, texts: dict[str, str | None]) -> None:
    """A full disk shows before the first file is replaced."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        for name, text in texts.items():
            if text is not None:
                Path(staging, name).write_bytes(text.encode(errors="replace"))
        outcomes = []
        for name, text in sorted(texts.items()):
            path, new = folder / name, Path(staging, name)
            if text is None:
                outcome = "removed"
                path.unlink()
            elif path.exists() and path.read_bytes() == new.read_bytes():
                outcome = "unchanged"
            else:
                outcome = "replaced" if path.exists() else "created"
                new.replace(path)
            outcomes.append(f"{outcome:9}  {path}\n")
    sys.stdout.writelines(outcomes)


def main(scratch: str, words: list[str]) -> int:
    """`words` are pairs of a letter and a value, as import.c gives them."""
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    values = defaultdict(list)
    for at in range(0, len(words), 2):
        values[words[at]].append(words[at + 1])
    try:
        folder, includes = Path(values["o"][0]), [Path(each) for each in values["I"]]
        for path in [*includes, *filter(Path.exists, [folder])]:
            if not path.is_dir():
                raise InputError(f"{path} is not a folder")
        for macro in values["D"]:
            if not re.fullmatch(r"\w+(=[\w.:+-]*)?", macro):
                raise InputError(f'-D takes NAME or NAME=VALUE, with a word or number: "{macro}"')
        paths = [Path(each) for each in values["f"]]
        includes += dict.fromkeys(path.parent for path in paths)
        sources = Sources(Path(scratch), includes, values["D"])
        for path in paths:
            sources.copy(path)  # first, so that messages name them as the user did
        texts, notes = plan(sources, [sources.read(path) for path in paths], folder)
        for note in notes:
            print(note, file=sys.stderr)
        write(folder, texts)
    except (InputError, OSError) as error:
        print(f"ncs idl import: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0
