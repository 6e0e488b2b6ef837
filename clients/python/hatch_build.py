"""Puts libncs and the programs in the wheel, with cffi's description of the public headers.

$NCS_LIBRARY names a libncs.so.0 of this same source tree, to be used instead of compiling one.
The wheel then has the programs only if $NCS_PROGRAMS names their folder.
"""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import cffi
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

TREE = Path(__file__).resolve().parent.parent.parent
HEADER_FOLDERS = ["base/include", "schemas/include", "clients/c/include"]
FOREIGN_TYPES = """
typedef struct ProtobufCMessage ProtobufCMessage;
typedef struct ProtobufCMessageDescriptor ProtobufCMessageDescriptor;
"""


def declarations(header: str, seen: set[str]) -> str:
    """A header and those that it includes, without the preprocessor lines that cffi cannot read."""
    if header in seen:
        return ""
    seen.add(header)
    paths = (TREE / folder / header for folder in HEADER_FOLDERS)
    text = next(path for path in paths if path.exists()).read_text(encoding="utf-8")
    included = [declarations(name, seen) for name in re.findall(r"#include <(ncs/.*)>", text)]
    numbers = re.findall(r"^#define (\w+) \((-?\d+)\)$", text, flags=re.MULTILINE)
    defines = [f"#define {name} {value}" for name, value in numbers]
    return "\n".join([*included, *defines, re.sub(r"^#.*|NCS_API", "", text, flags=re.MULTILINE)])


def describe_library(module: Path) -> None:
    seen: set[str] = set()
    ffi = cffi.FFI()
    ffi.cdef(FOREIGN_TYPES + declarations("ncs.h", seen) + declarations("ncs/binding.h", seen))
    ffi.set_source("ncservice._ffi", None)
    ffi.emit_python_code(str(module))


def compile_tree(build: Path) -> tuple[Path, Path | None]:
    """Returns libncs, and the folder of the programs unless the host lacks what they need."""
    if not shutil.which("make"):
        raise SystemExit(
            "Cannot build libncs without make. On Debian or Ubuntu, run:\n"
            "    sudo apt-get install build-essential"
        )
    make = ["make", "-s", f"-j{os.cpu_count() or 1}", f"BUILD={build}", "CFLAGS=-O2"]
    check = [*make, f"{build}/dependencies.ok"]
    whole = subprocess.run(check, cwd=TREE, capture_output=True, check=False).returncode == 0
    goal = "python-programs" if whole else "python-library"
    if subprocess.run([*make, goal], cwd=TREE, check=False).returncode:
        raise SystemExit("Cannot build ncservice; the cause is above.")
    return build / "lib/libncs.so.0", build / "bin" if whole else None


class LibraryHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name != "wheel" or version != "standard":
            raise SystemExit("ncservice builds only as a wheel: use pip install or pip wheel.")
        if not (TREE / "mk/bindings.mk").exists():
            raise SystemExit("clients/python builds only inside the whole ncservice source tree.")
        self.scratch = tempfile.TemporaryDirectory()
        build = Path(self.scratch.name)
        if os.environ.get("NCS_LIBRARY"):
            library = Path(os.environ["NCS_LIBRARY"])
            programs = Path(folder) if (folder := os.environ.get("NCS_PROGRAMS")) else None
        else:
            library, programs = compile_tree(build)
        if not library.is_absolute() or not library.is_file():
            raise SystemExit(f"NCS_LIBRARY must be the absolute path of libncs.so.0, not {library}")
        describe_library(build / "_ffi.py")
        build_data["force_include"][str(library)] = "ncservice/libncs.so.0"
        build_data["force_include"][str(build / "_ffi.py")] = "ncservice/_ffi.py"
        self.add_programs(programs, build_data["force_include"])
        build_data["pure_python"] = False
        # Nothing is compiled against Python, so one wheel suits every version of it.
        build_data["tag"] = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())

    def add_programs(self, folder: Path | None, files: dict[str, str]) -> None:
        if folder is None:
            # Commands with nothing behind them would hide the host's own.
            self.metadata.core.scripts.clear()
            return
        for name in self.metadata.core.scripts:
            if not folder.is_absolute() or not (folder / name).is_file():
                raise SystemExit(f"NCS_PROGRAMS must be the absolute path of a folder with {name}")
            files[str(folder / name)] = f"ncservice_programs/bin/{name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
