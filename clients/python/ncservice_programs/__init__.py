"""The commands ncs, ncnaming and ncservice, as pip installs them.

Each replaces Python with the program in bin/, which thus keeps the process and gets its signals.
This is apart from the package ncservice, as importing that would slow every command.
"""

import importlib.util
import os
import shutil
import signal
import sys
from typing import NoReturn

FOLDER = os.path.dirname(os.path.abspath(__file__))
# The bundled ncurses knows only the folders of the system that it was built for.
TERMINFO = ["/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo"]


def become(program: str) -> NoReturn:
    # Python ignores these, which the program would inherit.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    path = os.path.join(FOLDER, "bin", program)
    try:
        os.execv(path, [program, *sys.argv[1:]])
    except OSError as cause:
        sys.exit(f"{program}: cannot run {path}: {cause.strerror}")


def ncs() -> NoReturn:
    os.environ["TERMINFO_DIRS"] = ":".join([os.environ.get("TERMINFO_DIRS", ""), *TERMINFO])
    # The protoc of grpcio-tools goes before the host's, which may be years older.
    if importlib.util.find_spec("grpc_tools") or not shutil.which("protoc"):
        os.environ["NCS_PYTHON"] = sys.executable
        os.environ["PATH"] = ":".join([os.path.join(FOLDER, "tools"), *os.get_exec_path()])
    become("ncs")


def ncnaming() -> NoReturn:
    become("ncnaming")


def ncservice() -> NoReturn:
    become("ncservice")
