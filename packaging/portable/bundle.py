"""Makes a wheel and a jar that hold the libraries they need, with the licences of those.

bundle.py wheel BUILD FOLDER PLATFORM   packs that build, for one of auditwheel's platforms
bundle.py jar JAR FOLDER                gives that jar the libraries of the wheel in FOLDER
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

TREE = Path(__file__).resolve().parent.parent.parent
LIBNCS = "ncservice/libncs.so.0"
LIBRARIES = "ncservice.libs"
# Debian's packages whose code is compiled in.
EMBEDDED = ["uthash-dev", "libjs-chart.js"]
HOST_SYMBOL = re.compile(r"^ +[Uw] (\S+)@(?:GLIBC|GCC|GLIBCXX|CXXABI|ZLIB)_", re.MULTILINE)
DEFINED_SYMBOL = re.compile(r"^\w+ [^AUw] ([^@\s]+)", re.MULTILINE)


def run(*command: str | Path, **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}{command[0]} failed with status {done.returncode}.")
    return str(done.stdout)


def needed_by(file: Path, folder: Path, found: list[Path]) -> list[Path]:
    """Adds to `found` the libraries of `folder` that `file` needs, in the order to load them."""
    for name in run("patchelf", "--print-needed", file).split():
        library = folder / name
        if library.exists() and library not in found:
            needed_by(library, folder, found).append(library)
    return found


def isolate(root: Path, scratch: Path) -> None:
    """Renames the symbols of the libraries that libncs brings into a program.

    auditwheel renames only their files. The loader would still take a symbol from the program's own
    libzmq if that is global, and it shares some of libstdc++'s among all copies in a process.
    """
    files = [root / LIBNCS, *root.glob("ncservice_programs/bin/*"), *(root / LIBRARIES).iterdir()]
    symbols = {file: run("nm", "--dynamic", "--with-symbol-versions", file) for file in files}
    libraries = needed_by(root / LIBNCS, root / LIBRARIES, [])
    names = {name for file in libraries for name in DEFINED_SYMBOL.findall(symbols[file])}
    names -= {name for text in symbols.values() for name in HOST_SYMBOL.findall(text)}
    names -= {"_init", "_fini", "_end", "_edata", "__bss_start"}
    (scratch / "names").write_text("".join(f"{name} ncservice_{name}\n" for name in sorted(names)))
    for file in files:
        run("patchelf", "--rename-dynamic-symbols", scratch / "names", file)


def copy_licence(library: Path, folder: Path) -> str:
    """Copies the licence of the package that `library` is from, and says what package that is."""
    prefix = library.parent.parent
    if not (prefix / "conda-meta").exists():
        name = run("dpkg-query", "--search", f"*-linux-gnu/*{library.name}").split(":")[0]
        return copy_debian_licence(name, folder)
    if library.name.startswith("libczmq."):
        shutil.copy(prefix.parent / "czmq/LICENSE", folder / "czmq")
        return "czmq (MPL-2.0), built from Debian's source package"
    records = (json.loads(path.read_text()) for path in prefix.glob("conda-meta/*.json"))
    package = next(record for record in records if f"lib/{library.name}" in record["files"])
    texts = [prefix / file for file in package["files"] if file.startswith("share/licenses/")]
    texts += Path(package["extracted_package_dir"]).glob("info/licenses/**/*")
    target = folder / package["name"]
    if package["license"] == "blessing":
        target.write_text("SQLite is in the public domain.\n")
    elif not texts:
        sys.exit(f"micromamba's cache lacks the licence of {target.name}; remove {prefix.parent}.")
    for text in filter(Path.is_file, texts):
        target.mkdir(exist_ok=True)
        shutil.copy(text, target)
    return "{name} {version} ({license}), build {build} of conda-forge".format_map(package)


def copy_debian_licence(name: str, folder: Path) -> str:
    shutil.copy(f"/usr/share/doc/{name}/copyright", folder / name)
    return run("dpkg-query", "--show", "--showformat=${Package} ${Version} of Debian", name)


def add_licences(root: Path, build: Path) -> None:
    [metadata] = root.glob("*.dist-info")
    folder = metadata / "licenses"
    # The packages' notices refer to these.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    loaded = run("ldd", *(build / "bin").glob("nc*"), build / "lib/libncs.so.0")
    paths = [Path(path).resolve() for path in re.findall(r"=> (/.*) \(", loaded)]
    origins = {path.name: path for path in paths}
    lines = [
        "ncservice comes with these libraries, whose licences are in this folder. Some of their",
        "files and symbols were renamed. The packages named here lead to their sources.",
        "",
    ]
    for library in sorted((root / LIBRARIES).iterdir()):
        origin = origins[re.sub(r"-[0-9a-f]{8}\.", ".", library.name)]
        lines.append(f"{library.name}: {copy_licence(origin, folder)}")
    lines += [f"compiled in: {copy_debian_licence(name, folder)}" for name in EMBEDDED]
    (folder / "README").write_text("\n".join(lines) + "\n")


def make_wheel(build: Path, folder: Path, platform: str, scratch: Path) -> None:
    built = {"NCS_LIBRARY": f"{build}/lib/libncs.so.0", "NCS_PROGRAMS": f"{build}/bin"}
    project = TREE / "clients/python"
    run("hatchling", "build", "-t", "wheel", "-d", scratch, cwd=project, env=os.environ | built)
    repair = ["auditwheel", "repair", "--plat", platform, "--zip-compression-level", "0"]
    run(*repair, "--wheel-dir", scratch / "repaired", *scratch.glob("*.whl"))
    run("wheel", "unpack", "--dest", scratch / "unpacked", *scratch.glob("repaired/*.whl"))
    [root] = scratch.glob("unpacked/*")
    isolate(root, scratch)
    add_licences(root, build)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    run("wheel", "pack", "--dest-dir", folder, root)
    print(*folder.glob("*.whl"))


def make_jar(plain: Path, folder: Path, scratch: Path) -> None:
    [wheel] = folder.glob("*.whl")
    shutil.unpack_archive(wheel, scratch, "zip")
    libraries = needed_by(scratch / LIBNCS, scratch / LIBRARIES, [])
    [licences] = scratch.glob("*.dist-info/licenses")
    for other in plain.parent.glob("*.jar"):
        shutil.copy(other, folder)
    with (
        zipfile.ZipFile(plain) as source,
        zipfile.ZipFile(folder / plain.name, "w", zipfile.ZIP_DEFLATED) as jar,
    ):
        [libncs] = [Path(name) for name in source.namelist() if name.endswith("/libncs.so.0")]
        for entry in source.infolist():
            if Path(entry.filename) != libncs:
                jar.writestr(entry, source.read(entry))
        # Libncs.java loads them in this order, so none is searched for beside its temporary file.
        jar.writestr(f"{libncs.parent}/libraries", "".join(f"{file.name}\n" for file in libraries))
        for file in *libraries, scratch / LIBNCS:
            run("patchelf", "--remove-rpath", file)
            jar.write(file, libncs.with_name(file.name))
        for file in sorted(licences.rglob("*")):
            jar.write(file, "META-INF" / file.relative_to(licences.parent))
    print(folder / plain.name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        match sys.argv[1:]:
            case ["wheel", build, folder, platform]:
                make_wheel(Path(build).resolve(), Path(folder), platform, Path(temporary))
            case ["jar", plain, folder]:
                make_jar(Path(plain), Path(folder), Path(temporary))
            case _:
                sys.exit(__doc__)
