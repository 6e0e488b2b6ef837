"""Follows a page of the manual as its reader does: saves its files, and runs its commands.

A fenced block is a file if its first line is a comment that holds only the file's name. A `console`
block has commands after "$ ", each with its output. A `text` block has later output of a command
that is still running. In output, "..." stands for any lines, or within a line for any text.

`pages.py FOLDER` saves the files of every page, for the linter.
"""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

TREE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NCS_BUILD", TREE / "build")).absolute()
ETCD = Path(os.environ.get("NCS_ETCD", BUILD / "tests/system/etcd"))
PAGES = {
    path.stem.lower(): path
    for path in [TREE / "README.md", TREE / "docs/tutorial.md", *TREE.glob("docs/recipes/*.md")]
}
PORTS = "2379", "2380", "7300", "7301", "7380"
PATIENCE = 90

# What differs from run to run: times, durations, sizes, ports, a client's host and pid, and how a
# loss is split into notices.
VARYING = [
    r"\d{4}-\d\d-\d\d[T ][\d:.]+Z?",
    r"\d\d:\d\d:\d\d",
    r"(?<= in )[\d.]+s( \([\d:]+\))?",
    r"(?<=\d:)\d{4,5}\b",
    r"\(\d+ B\)",
    r"\d+ events?(?= on channel)",
    r"\((?:[\w.-]+, )?pid \d+\)",
]

# Each command has a process group, as in a terminal. A guard in that group kills it when a pipe
# closes, which happens however the tests end.
GUARDED = '({ read -r -u "$1"; kill -9 0; } &); exec env --default-signal=INT bash -c "$2"'


def blocks_of(text):
    return re.findall(r"^```(\w*)\n(.*?)^```$", text, re.S | re.M)


def save_files(text, folder):
    for _, block in blocks_of(text):
        if named := re.match(r"(?:#|//) ([\w/-]+\.\w+)\n", block):
            (folder / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / named[1]).write_text(block)


def steps_of(text):
    """Each command with its output, in order. Later output has None for its command."""
    for language, block in blocks_of(text):
        if language == "console":
            for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
                yield tuple(step.split("\n", 1))
        elif language == "text":
            yield None, block


def pattern_of(shown):
    def of_line(line):
        if line == "...":
            return r"(?:.*\n)*?"
        return re.escape(line).replace(re.escape("..."), ".*") + "\n"

    return re.compile("".join(map(of_line, masked(shown).splitlines())))


def masked(text):
    return re.sub(r" +$", "", re.sub("|".join(VARYING), "~", text), flags=re.M)


class Command:
    """A command that has been started, with its output and its errors in one file."""

    def __init__(self, line, log, guard, **options):
        self.line, self._log, self._checked = line, log, 0
        with log.open("w") as file:
            self.process = subprocess.Popen(
                ["bash", "-c", GUARDED, "bash", str(guard), line],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                pass_fds=[guard],
                start_new_session=True,
                **options,
            )

    @property
    def output(self):
        return self._log.read_text()

    def expect(self, shown):
        """Waits until it has printed this, directly after what was expected before."""
        pattern, deadline = pattern_of(shown), time.monotonic() + PATIENCE
        while True:
            is_over = self.process.poll() is not None or time.monotonic() > deadline
            if found := pattern.match(masked(self.output), self._checked):
                self._checked = found.end()
                return
            assert not is_over, f"{self.line} printed:\n{self.output}\nThe page shows:\n{shown}"
            time.sleep(0.01)

    def expect_end(self, shown, status):
        ended = self.process.wait(PATIENCE)
        report = f"{self.line} gave {ended} and printed:\n{self.output}\nThe page shows:\n{shown}"
        assert ended == status and pattern_of(shown).fullmatch(masked(self.output)), report

    def send(self, number):
        os.killpg(self.process.pid, number)

    def interrupt(self):
        """Ctrl-C, which must end it in good order."""
        self.send(signal.SIGINT)
        assert self.process.wait(PATIENCE) == 0, self.output

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            self.send(signal.SIGKILL)
        self.process.wait()

    def kill_service(self):
        """Kills the service by the pid that this `ncs up` printed. `ncs up` then ends."""
        os.kill(int(re.search(r"^ncservice \(pid (\d+)\)", self.output, re.M)[1]), signal.SIGKILL)
        self.process.wait(PATIENCE)


class Reader(contextlib.ExitStack):
    """Takes a page's steps in order, in an empty folder, with this build as the installed product.

    The page's hosts become loopback addresses, and its ports free ones. A test names each command
    by its beginning, and fails if it leaves a step out.
    """

    def __init__(self, name, scratch):
        super().__init__()
        self._scratch, self._commands = scratch, []
        self.ports = {port: self._reserve_port() for port in PORTS}
        text = PAGES[name].read_text().replace("10.0.0.", "127.0.0.")
        text = re.sub(r"(?<=:)\d{4}\b", lambda port: self.ports.get(port[0], port[0]), text)
        self.steps = list(steps_of(text))
        self.folder = scratch / "reader"
        save_files(text, self.folder)
        self.environment = self._install()
        self._guard, holder = os.pipe()
        self.callback(os.close, self._guard)
        self.callback(os.close, holder)

    def _reserve_port(self):
        """A socket that is bound and never listens keeps the port free for a daemon."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("", 0))
        return str(holder.getsockname()[1])

    def _install(self):
        package = (TREE / "packaging/ncs.pc").read_text()
        package = package.replace("@LIBDIR@", str(BUILD / "lib"))
        (self._scratch / "ncs.pc").write_text(
            package.replace("@INCLUDEDIR@", str(BUILD / "include"))
        )
        programs = [BUILD / "bin", Path(sys.executable).parent, ETCD.parent, os.environ["PATH"]]
        return {
            "PATH": ":".join(map(str, programs)),
            "PKG_CONFIG_PATH": str(self._scratch),
            "LD_LIBRARY_PATH": str(BUILD / "lib"),
            "HOME": str(self._scratch),
            "TZ": "UTC",
            "PYTHONUNBUFFERED": "1",
            "NCS_NAMING": f"tcp://127.0.0.1:{self.ports['7300']}",
            "NCS_BROWSER_LISTEN": f"127.0.0.1:{self.ports['7380']}",
        }

    def take(self, beginning):
        line, shown = self.steps.pop(0)
        assert line and line.startswith(beginning), f"the page's next step is {line or shown}"
        return line, shown

    def launch(self, line, folder=None, **variables):
        log = self._scratch / f"{len(self._commands)}.log"
        environment = self.environment | variables
        command = Command(line, log, self._guard, cwd=folder or self.folder, env=environment)
        self._commands.append(command)
        self.callback(command.kill)
        return command

    def start(self, beginning, **where):
        """Starts the next command, and waits for the output that the page shows."""
        line, shown = self.take(beginning)
        command = self.launch(line, **where)
        command.expect(shown)
        return command

    def run(self, beginning, status=0, **where):
        """Runs the next command to its end. It must print what the page shows, and no more."""
        line, shown = self.take(beginning)
        self.launch(line, **where).expect_end(shown, status)

    def see(self, command):
        """Waits until a running command has printed the page's next `text` block."""
        line, shown = self.steps.pop(0)
        assert line is None, f"the page's next step is {line}"
        command.expect(shown)

    def __exit__(self, kind, *rest):
        super().__exit__(kind, *rest)
        assert kind or not self.steps, f"the test left out {len(self.steps)} steps"


if __name__ == "__main__":
    for page, path in PAGES.items():
        save_files(path.read_text(), Path(sys.argv[1], page))
