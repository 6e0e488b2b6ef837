"""What a user does with the wheel and the jar. bundles.sh runs this in a prepared folder."""

import contextlib
import os
import pty
import re
import signal
import socket
import ssl
import subprocess
import sys
import zipfile
from pathlib import Path

# The virtual environment is not activated, so nothing may count on the PATH.
BIN = Path(sys.executable).parent
NCS = BIN / "ncs"
PATIENCE = 120
NEIGHBOURS = """
import numpy, zmq
assert numpy.linalg.det(numpy.eye(2)) == 1
with zmq.Context() as context, context.socket(zmq.PAIR) as a, context.socket(zmq.PAIR) as b:
    a.bind("tcp://127.0.0.1:*")
    b.connect(a.last_endpoint)
    b.send(b"own")
    assert a.recv() == b"own"
"""
PLUGIN_TEST = """
import ncservice
def test_the_fixture_finds_the_daemons(ncs_daemons):
    ncservice.Supplier("fridge").close()
"""


def run(*command, **variables):
    environment = os.environ | variables
    return subprocess.check_output(command, text=True, timeout=PATIENCE, env=environment)


@contextlib.contextmanager
def started(*command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def until_ready(process):
    log = ""
    for line in process.stderr:
        if line == "ready\n":
            return log
        log += line
    sys.exit(f"{process.args} ended: {log}")


def check_programs(dist):
    run(sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out=.", "fridge.proto")
    first = Path("first.py").read_text()
    for program in NEIGHBOURS + first, first + NEIGHBOURS:
        assert run(sys.executable, "-c", program).startswith("3.7")
    java = ["java", f"-Djna.tmpdir={Path.cwd()}", "-cp", f"{dist}/*:classes", "First"]
    # Over TCP, the events pass through the bundled libzmq.
    for variables in {}, {"LD_PRELOAD": str(Path("own.so").resolve()), "NCS_TRANSPORT": "tcp"}:
        assert run(sys.executable, "first.py", **variables).startswith("3.7")
        assert run(*java, **variables) == "3.7\n"


def check_commands():
    sub = [NCS, "sub", "fridge", "--count", "1", "--exec", 'read -r event; echo "$event"']
    with started(*sub, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as consumer:
        until_ready(consumer)
        body = '{"absolute_diff": 4.5}'
        run(NCS, "pub", "fridge", "TemperatureDataBlockEvent", body, "--proto", "fridge.proto")
        assert "4.5" in consumer.communicate(timeout=PATIENCE)[0]
        assert consumer.returncode == 0


def check_top():
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with started(NCS, "top", stdin=terminal, stdout=terminal, env=environment) as top:
        os.close(terminal)
        drawn = b""
        while b"fridge" not in drawn:
            drawn += os.read(screen, 65536)
        assert b"\x1b[" in drawn
        os.write(screen, b"q")
        assert top.wait(PATIENCE) == 0


def check_plugin():
    Path("test_site.py").write_text(PLUGIN_TEST)
    assert "1 passed" in run(BIN / "pytest", "test_site.py")


def check_licences(dist):
    for file in *dist.glob("*.whl"), *dist.glob("ncservice-*.jar"):
        with zipfile.ZipFile(file) as archive:
            names = archive.namelist()
            [index] = [name for name in names if name.endswith("/licenses/README")]
            listed = dict(re.findall(r"^(lib\S+): (\S+)", archive.read(index).decode(), re.M))
        libraries = [Path(name).name for name in names if re.search(r"-[0-9a-f]{8}\.so", name)]
        assert any(name.startswith("libzmq") for name in libraries)
        for library in libraries:
            licence = index.replace("README", listed[library])
            assert any(name.startswith(licence) for name in names), f"{file} lacks {licence}"


def main_job(dist, glibc):
    assert not glibc or os.confstr("CS_GNU_LIBC_VERSION") == f"glibc {glibc}"
    places = ["--listen", "tcp://127.0.0.1:*", "--browser-listen", "127.0.0.1:0", "--data", "data"]
    with started(NCS, "up", *places, stderr=subprocess.PIPE) as up:
        log = until_ready(up)
        os.environ["NCS_NAMING"] = re.search(r"listening on (tcp:\S+)", log)[1]
        daemons = [Path(f"/proc/{pid}/exe") for pid in re.findall(r"\(pid (\d+)\)", log)]
        assert {daemon.resolve().name for daemon in daemons} == {"ncnaming", "ncservice", "ncs"}
        assert all(daemon.resolve().is_relative_to(BIN.parent) for daemon in daemons)
        check_programs(dist)
        check_commands()
        check_top()
        up.send_signal(signal.SIGTERM)
        assert up.wait(PATIENCE) == 0
        assert not any(daemon.exists() for daemon in daemons)
    check_plugin()
    check_licences(Path(dist))


def authorities():
    """A client that does not trust the server's certificate sends no request."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("etcd.pem", "etcd.key")
    naming = [BIN / "ncnaming", "--listen", "tcp://127.0.0.1:*"]
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        started(*naming, stderr=subprocess.PIPE) as daemon,
    ):
        server.settimeout(PATIENCE)
        os.environ["NCS_NAMING"] = re.search(r"listening on (tcp:\S+)", until_ready(daemon))[1]
        url = f"https://127.0.0.1:{server.getsockname()[1]}"
        with started(BIN / "ncservice", "--etcd", url, "--data", "instance"):
            assert context.wrap_socket(server.accept()[0], server_side=True).recv(4) == b"POST"


if __name__ == "__main__":
    {"main-job": main_job, "authorities": authorities}[sys.argv[1]](*sys.argv[2:])
    print(f"{sys.argv[1]} passed on {os.confstr('CS_GNU_LIBC_VERSION')}")
