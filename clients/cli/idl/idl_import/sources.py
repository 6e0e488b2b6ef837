"""Reads IDL files through omniidl.

omniidl stops at a byte-order mark, and passes file names through a shell. So it is given numbered
copies in UTF-8, whose includes name each other.
"""

from __future__ import annotations

import codecs
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

from .comments import Comments
from .model import Declaration, InputError, Name

PACKAGES = "on Debian the packages omniidl and omniorb-idl, on RHEL omniORB-devel from EPEL"
INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)([<"])([^>"\n]+)[>"]', re.MULTILINE)
MISSING = re.compile(r"No include path in which to find (.*)|(\S+): No such file or directory")


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("latin-1")  # IDL's own character set
    return re.sub(r"\r\n?", "\n", text).rstrip("\x1a")


class Sources:
    def __init__(self, scratch: Path, folders: list[Path], macros: list[str]) -> None:
        omniidl = shutil.which("omniidl")
        if not omniidl:
            raise OSError(f"omniidl is not on the PATH; install it: {PACKAGES}")
        self.omniidl = os.path.abspath(omniidl)
        self.scratch = scratch
        self.folders = list(folders)
        for prefix in (Path(omniidl).resolve().parent.parent, Path("/usr")):
            self.folders += [prefix / "share/idl/omniORB", prefix / "share/idl/omniORB/COS"]
        self.macros = macros
        self.copies: dict[Path, str] = {}  # by the real path
        self.paths: dict[str, str] = {}  # of each copy, as the user would write it
        self.comments: dict[str, Comments] = {}
        self.declarations: dict[Name, Declaration] = {}

    def copy(self, path: Path) -> str:
        """Copies a file and all that it may include, and returns the copy's name."""
        if path.resolve() in self.copies:
            return self.copies[path.resolve()]
        name = self.copies[path.resolve()] = f"ncs-source-{len(self.copies)}.idl"
        self.paths[name] = str(path)
        text = read_text(path)
        comments = self.comments[str(path)] = Comments(text)
        # omniidl takes some of these for the end of the file, and drops the rest without a word.
        if stray := re.search(r"[^\t-\r -~]", comments.code):
            line = text.count("\n", 0, stray.start()) + 1
            raise InputError(
                f"{path}:{line}: IDL allows the character U+{ord(stray[0]):04X} only in comments "
                "and strings"
            )

        def redirect(include: re.Match[str]) -> str:
            own = [path.parent]
            for folder in own + self.folders if include[2] == '"' else self.folders + own:
                if (found := folder / include[3].replace("\\", "/")).is_file():
                    return f'{include[1]}"{self.copy(found)}"'
            return include[0]  # an error, unless a condition leaves it out

        (self.scratch / name).write_bytes(f"{INCLUDE.sub(redirect, text)}\n".encode())
        return name

    def explain(self, errors: str) -> str:
        """omniidl's messages, with the user's file names."""
        errors = re.sub(r"ncs-source-\d+\.idl", lambda name: self.paths[name[0]], errors)
        lines = [line for line in errors.splitlines() if not line.startswith("omniidl: ")]
        for line in lines:
            if missing := MISSING.search(line):
                # The errors that follow come of this one.
                return (
                    f"{line[: missing.start()]}cannot find {missing[1] or missing[2]}; pass its "
                    f"folder with -I, or if it is one of CORBA's own files, install {PACKAGES}"
                )
        return "\n".join(lines)

    def read(self, path: Path) -> str:
        """Adds the declarations of a file and its includes. Returns the name they give as file."""
        name = self.copy(path)
        # -nc takes names that differ in case alone, as in "Mode mode;", which TAO also does.
        command = [self.omniidl, "-nc", "-nf", "-p.", "-bidl_import.backend"]
        result = subprocess.run(
            [*command, *(f"-D{macro}" for macro in self.macros), name],
            cwd=self.scratch,
            capture_output=True,
        )
        errors = result.stderr.decode(errors="replace")
        if result.returncode:
            raise InputError(f"omniidl cannot read {path}:\n{self.explain(errors) or errors}")
        if warnings := self.explain(errors):
            print(warnings, file=sys.stderr)
        for each in pickle.loads(result.stdout):
            for part in (each, *each.members):
                # A #line directive may name any file.
                part.file = self.paths.get(os.path.basename(part.file), str(path))
            first = self.declarations.setdefault(each.name, each)
            if first != each and (first.is_type or each.is_type):
                raise InputError(
                    f"{each.file}:{each.line}: {'::'.join(each.name)} is declared otherwise at "
                    f"{first.file}:{first.line}; import the two into different folders"
                )
        return self.paths[name]
