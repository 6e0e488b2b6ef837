"""Naming and the services of a tree, as child processes on free loopback ports."""

import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ._errors import InvalidError, NotFoundError, TimedOutError, UnreachableError

if TYPE_CHECKING:
    from typing_extensions import Self

StrPath = str | os.PathLike[str]

NAMING = "ncnaming"
# The variables by which a daemon or a client could reach, or act as, a real installation.
SITE_VARIABLES = ("NCS_NAMING", "NCS_CDB", "NCS_KEY", "NCS_SERVER_KEY")
_PATIENCE = 60


def _find_program(name: str) -> Path:
    """The wheel's own program, which matches its library, or else the one on PATH."""
    wheel = importlib.util.find_spec("ncservice_programs")
    if wheel and wheel.origin and (own := Path(wheel.origin).parent / "bin" / name).is_file():
        return own
    if found := shutil.which(name):
        return Path(found).absolute()
    raise NotFoundError(
        f'the program "{name}" is neither in this wheel nor on PATH; '
        "install a wheel that has the programs, or add their folder to PATH"
    )


def _environment() -> dict[str, str]:
    hidden = (*SITE_VARIABLES, "NOTIFY_SOCKET")
    return {name: value for name, value in os.environ.items() if name not in hidden}


class _Process:
    """A daemon, with a shell that kills it when a pipe closes: when Python ends, in any way."""

    def __init__(self, command: list[StrPath], log: Path) -> None:
        self.is_frozen = False
        with log.open("ab") as file:
            self.child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=_environment()
            )
        try:
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", 'read -r _; kill -9 "$0"', str(self.child.pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        except BaseException:
            self.child.kill()
            self.child.wait()
            raise

    def has_ended(self) -> bool:
        """It is not reaped, so that its id cannot pass to another while the guard has that."""
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return os.waitid(os.P_PID, self.child.pid, flags) is not None

    def send(self, number: int) -> None:
        os.kill(self.child.pid, number)

    def kill(self) -> int:
        self.send(signal.SIGKILL)
        self._guard.kill()
        self._guard.communicate()
        return self.child.wait()


class Daemons:
    """Runs naming, and each service that the tree names, within a `with` block.

    In the methods, `name` is a service's or "ncnaming". By default they act on every service.
    `flags` has further flags for the next start of "ncnaming" and of each "ncservice".
    """

    def __init__(
        self, folder: StrPath, cdb: StrPath | None = None, *, programs: StrPath | None = None
    ) -> None:
        self.folder = Path(folder).absolute()
        self.cdb = None if cdb is None else Path(cdb).absolute()
        self.naming = "tcp://127.0.0.1:*"
        self.services = ["default"]
        self.flags: dict[str, list[StrPath]] = {NAMING: [], "ncservice": []}
        self._programs = programs
        self._running: dict[str, _Process] = {}

    def __enter__(self) -> "Self":
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            if self.cdb:
                self.services = self._services_of(self.cdb)
            self.start(NAMING)
            self.start()
        except BaseException:
            self._kill_all()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._kill_all()

    def _kill_all(self) -> None:
        while self._running:
            self._running.popitem()[1].kill()

    def _program(self, name: str) -> Path:
        return Path(self._programs, name) if self._programs else _find_program(name)

    def _services_of(self, cdb: Path) -> list[str]:
        command: list[StrPath] = [self._program("ncs"), "cdb", "check", cdb, "--json"]
        done = subprocess.run(command, capture_output=True, text=True, env=_environment())
        report = json.loads(done.stdout or "{}")
        if done.returncode:
            raise InvalidError("\n".join(report.get("problems", [])) or done.stderr.strip())
        return list(report.get("services", self.services))

    def _chosen(self, name: str | None) -> list[str]:
        if name not in (None, NAMING, *self.services):
            known = ", ".join([NAMING, *self.services])
            raise NotFoundError(f'there is no daemon "{name}"; there are {known}')
        return [name] if name else self.services

    def _chosen_running(self, name: str | None) -> list[str]:
        return [each for each in self._chosen(name) if each in self._running]

    def _command(self, name: str) -> list[StrPath]:
        program = NAMING if name == NAMING else "ncservice"
        command: list[StrPath] = [self._program(program)]
        if name == NAMING:
            command += ["--listen", self.naming]
        else:
            command += ["--naming", self.naming, "--name", name, "--data", self.folder / "data"]
        if self.cdb:
            command += ["--cdb", self.cdb]
            # A test has none of the site's secret keys.
            if (self.cdb / "access.yaml").exists() and "--key" not in self.flags[program]:
                command.append("--insecure")
        return command + self.flags[program]

    def log(self, name: str = "default") -> str:
        """All that the daemon has logged, over all its starts."""
        path = self.folder / f"{self._chosen(name)[0]}.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def start(self, name: str | None = None) -> None:
        """Starts those that are not running, with the data that they had, and waits for them."""
        for each in self._chosen(name):
            if each not in self._running:
                self._launch(each)

    def _launch(self, name: str) -> None:
        earlier, deadline = len(self.log(name)), time.monotonic() + _PATIENCE
        process = self._running[name] = _Process(self._command(name), self.folder / f"{name}.log")
        while "ready" not in (log := self.log(name)[earlier:]).splitlines():
            if process.has_ended() or time.monotonic() > deadline:
                self.kill(name)
                raise UnreachableError(f'"{name}" did not start:\n{self.log(name)[earlier:]}')
            time.sleep(0.005)
        if name == NAMING and (found := re.search(r"listening on (tcp:[^\s,]+)", log)):
            self.naming = found[1]

    def kill(self, name: str | None = None) -> None:
        """Ends them with SIGKILL, as a crash would."""
        for each in self._chosen_running(name):
            self._running.pop(each).kill()

    def stop(self, name: str | None = None) -> None:
        """Ends them cleanly with SIGTERM, and waits for that."""
        self.thaw(name)
        for each in self._chosen_running(name):
            process, deadline = self._running[each], time.monotonic() + _PATIENCE
            process.send(signal.SIGTERM)
            while not process.has_ended():
                if time.monotonic() > deadline:
                    raise TimedOutError(f'"{each}" did not stop within {_PATIENCE} s')
                time.sleep(0.005)
            self.kill(each)

    def restart(self, name: str | None = None) -> None:
        """`kill`, and then `start`."""
        self.kill(name)
        self.start(name)

    def freeze(self, name: str | None = None) -> None:
        """Pauses them with SIGSTOP, so that their connections stay open and nothing answers."""
        for process in (self._running[each] for each in self._chosen_running(name)):
            process.send(signal.SIGSTOP)
            os.waitid(os.P_PID, process.child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            process.is_frozen = True

    def thaw(self, name: str | None = None) -> None:
        for process in (self._running[each] for each in self._chosen_running(name)):
            process.send(signal.SIGCONT)
            process.is_frozen = False

    def _is_serving(self, name: str) -> bool:
        process = self._running.get(name)
        return process is not None and not process.is_frozen and not process.has_ended()
