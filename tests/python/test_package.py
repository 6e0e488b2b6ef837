"""The package as it is built and installed, its match with the C headers, and the documents."""

import importlib.metadata
import os
import re
import shutil
import signal
import struct
import sys
import zipfile
from enum import Enum
from pathlib import Path

import pytest
from support import BUILD, PATIENCE, TREE, manual_blocks, run

import ncservice
from ncservice._bundle import ITEM
from ncservice._native import ffi, lib

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
OFFLINE = ["--no-build-isolation", "--no-deps", "--no-index", "--no-cache-dir"]


def test_the_compiler_agrees_on_every_struct_and_constant(tmp_path):
    claims = [f"{name} == {getattr(lib, name)}" for name in dir(lib) if name.startswith("NCS_")]
    headers = "".join(path.read_text() for path in (BUILD / "include/ncs").glob("*.h"))
    for name in re.findall(r"typedef struct (\w+) {", headers):
        claims.append(f"sizeof({name}) == {ffi.sizeof(name)}")
        for key, field in ffi.typeof(name).fields:
            claims.append(f"offsetof({name}, {key}) == {field.offset}")
    order = ["kind", "time", "count", "envelope", "body", "end", "redelivered"]
    for index, key in enumerate(order):
        claims.append(f"offsetof(ncs_bundle_item, {key}) == {struct.calcsize(ITEM.format[:index])}")
    claims.append(f"sizeof(ncs_bundle_item) == {ITEM.size}")
    assert any("ncs_consumer_options, watch" in claim for claim in claims)
    lines = ["#include <ncs.h>", "#include <ncs/binding.h>"]
    lines += [f'_Static_assert({claim}, "{claim}");' for claim in claims]
    (tmp_path / "layout.c").write_text("\n".join(lines))
    run(["cc", "-fsyntax-only", f"-I{BUILD}/include", tmp_path / "layout.c"])


@pytest.mark.parametrize(
    "name",
    [
        "Status",
        "State",
        "Fate",
        "Discard",
        "From",
        "Run",
        "Overflow",
        "LossReason",
        "SupplierChange",
    ],
)
def test_each_enumeration_is_that_of_the_headers(name):
    kind = getattr(ncservice, name)
    assert issubclass(kind, Enum)
    words = re.findall("[A-Z][a-z]+", name)
    c_name = "_".join(["ncs", *words]).lower()
    prefix = "NCS_" if name == "Status" else f"NCS_{words[0].upper()}_"
    theirs = dict(ffi.typeof(c_name).relements)
    for unspoken in "NCS_OK", "NCS_FROM_TIME":
        theirs.pop(unspoken, None)
    assert {prefix + member.name: member.value for member in kind} == theirs


def test_the_package_has_the_version_of_its_library():
    assert importlib.metadata.version("ncservice") == ncservice.__version__


def blocks():
    """Those that go on from each other. test_process.py runs the whole program among them."""
    return [block for block in manual_blocks() if "__main__" not in block]


def test_the_first_program_of_the_manual_runs():
    assert run([sys.executable, "-c", blocks()[0]]).stdout.startswith("3.7")


def test_the_other_blocks_of_the_manual_run_after_it():
    assert len(blocks()) > 1
    assert run([sys.executable, "-c", "\n".join(blocks())]).stderr == ""


def test_the_fridge_example(own_site, spawn):
    # A shell leaves SIGINT ignored in what it runs in the background.
    example = ["env", "--default-signal=INT", sys.executable]
    consumer = spawn([*example, TREE / "examples/fridge/consumer.py"])
    assert consumer.stderr.readline() == "ready\n"
    supplier = spawn([*example, TREE / "examples/fridge/supplier.py"])
    assert consumer.stdout.readline() == "event 1: 3.5 K from the reference\n"
    assert consumer.stdout.readline() == "event 2: 3.0 K from the reference\n"
    for process in supplier, consumer:
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=PATIENCE)[1], process.returncode) == ("", 0)


@pytest.mark.parametrize("programs", [False, True])
def test_a_wheel_from_a_git_url_holds_all_that_it_needs(tmp_path, monkeypatch, programs):
    monkeypatch.setenv("NCS_PROGRAMS", str(BUILD / "bin") if programs else "")
    monkeypatch.setenv("NCS_LIBRARY", str(BUILD / "lib/libncs.so.0"))
    repository = tmp_path / "repository"
    for folder in "clients/python", "clients/c/include", "base/include", "schemas/include", "mk":
        shutil.copytree(TREE / folder, repository / folder)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]:
        run([*git, *step])
    url = f"git+{repository.as_uri()}#subdirectory=clients/python"
    run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, url], timeout=120)
    [wheel] = tmp_path.glob("ncservice-*-py3-none-linux_*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    assert (tmp_path / "site/ncservice/py.typed").exists()
    [package] = importlib.metadata.distributions(path=[str(tmp_path / "site")])
    commands = package.entry_points.select(group="console_scripts").names
    assert commands == {path.name for path in tmp_path.glob("site/ncservice_programs/bin/*")}
    assert commands == ({"ncs", "ncnaming", "ncservice"} if programs else set())
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}/site:{os.environ['PYTHONPATH']}")
    done = run([sys.executable, "-c", blocks()[0] + "print(open('/proc/self/maps').read())"])
    assert done.stdout.startswith("3.7")
    loaded = {Path(path) for path in re.findall(r"/\S*libncs\S*", done.stdout)}
    assert loaded == {tmp_path / "site/ncservice/libncs.so.0"}


def test_a_missing_build_dependency_is_named(tmp_path, monkeypatch):
    monkeypatch.delenv("NCS_LIBRARY", raising=False)
    monkeypatch.setenv("PKG_CONFIG_LIBDIR", str(tmp_path))
    command = [*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, TREE / "clients/python"]
    log = run(command, status=1, timeout=120).stderr
    missing = "libzmq3-dev libsodium-dev libprotobuf-c-dev libyaml-dev libjansson-dev"
    assert f"apt-get install {missing}\n" in log
