"""Channels for one test, which fails if a handler or a callback raises an exception.

The pytest fixtures `ncs_local` and `ncs_daemons` give these. Elsewhere, use one in a `with` block.
"""

import asyncio
import contextlib
import os
import re
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from types import TracebackType
from typing import TYPE_CHECKING, TypeVar

from ._client import Client, _default
from ._consumer import Consumer
from ._daemons import NAMING, SITE_VARIABLES, Daemons, StrPath
from ._errors import Error, InvalidError, TimedOutError, UnreachableError
from ._handle import Handle, Resource
from ._native import lib
from ._realtime import RealtimeSupplier
from ._supplier import Supplier

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["DaemonSite", "Daemons", "LocalSite", "Site"]

_Kinds = type[BaseException] | tuple[type[BaseException], ...]
_R = TypeVar("_R", bound=Resource)

_MOST_FAILURES = 100
_MOST_LOG_LINES = 200


def _is_ours(entry: TracebackType) -> bool:
    return entry.tb_frame.f_globals.get("__package__") == __package__


@dataclass
class _Expectation:
    kind: _Kinds
    pattern: re.Pattern[str]
    caught: list[BaseException] = field(default_factory=list)

    def take(self, raised: BaseException) -> bool:
        matches = isinstance(raised, self.kind) and bool(self.pattern.search(str(raised)))
        if matches:
            self.caught.append(raised)
        return matches


def _set_variables(values: dict[str, str]) -> None:
    for name in SITE_VARIABLES:
        os.environ.pop(name, None)
    os.environ.update(values)


def _origin(raised: BaseException) -> object:
    trace = [(frame.f_code, line) for frame, line in traceback.walk_tb(raised.__traceback__)]
    return type(raised), *trace[-1:]


class Site:
    """While it is entered, the default client uses its channels, and it watches all that is opened.

    `timeout` is the most seconds for which it waits for handlers.
    """

    naming: str

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._resources: list[Resource] = []
        self._lock = threading.RLock()
        self._failures: dict[object, tuple[BaseException, str]] = {}
        self._expectations: list[_Expectation] = []
        self._is_judged = False  # `finish` has run
        self._has_failed = False
        self._undo = contextlib.ExitStack()

    # Entering and leaving

    def _start(self) -> None:
        """Makes the channels at `naming`."""

    def __enter__(self) -> "Self":
        if Handle.next_observer:
            raise InvalidError("a test has one site at a time: ncs_local or ncs_daemons, not both")
        with contextlib.ExitStack() as self._undo:
            lib.ncs_local_start_afresh()
            self._undo.callback(lib.ncs_local_start_afresh)
            self._start()
            earlier = {name: os.environ[name] for name in SITE_VARIABLES if name in os.environ}
            self._undo.callback(_set_variables, earlier)
            _set_variables({"NCS_NAMING": self.naming})
            self._undo.callback(setattr, _default, "_client", _default._client)
            _default._client = None
            self._undo.callback(setattr, Handle, "next_observer", None)
            Handle.next_observer = self
            self._undo.callback(self._close_all)
            self.client = Client(self.naming)
            """For the test's own use. It also keeps local channels while the program has none."""
            self._undo = self._undo.pop_all()
        return self

    def __exit__(self, kind: object = None, *_: object) -> None:
        __tracebackhide__ = True
        with self._undo:
            if kind is None and not self._is_judged and not self._has_failed:
                self.finish()
        if kind is None and not self._has_failed:
            self._raise_failure()

    def _close_all(self) -> None:
        """Closing a client waits for its running handlers and callbacks."""
        for resource in self._resources:
            if not resource._handle.parent:
                resource._handle.close_quietly()
        # These remain if they were opened on a client from before the test.
        for resource in self._resources:
            resource._handle.close_quietly()
        for resource in self._resources:
            if isinstance(resource, Consumer) and resource._dispatcher.is_busy():
                stuck = TimedOutError("it had not returned when its client was closed")
                self._on_failure(stuck, f"a handler of the {resource._handle.title}")
        self._resources.clear()

    # What the handles tell it

    def _on_open(self, resource: Resource) -> None:
        # Otherwise a consumer in a test's variable would be collected with its events still due.
        self._resources.append(resource)

    def _on_failure(self, raised: BaseException, culprit: str) -> None:
        if isinstance(raised, asyncio.CancelledError):
            return  # an event loop cancels its tasks as it ends
        with self._lock:
            is_expected = any([each.take(raised) for each in self._expectations])  # noqa: C419
            if not is_expected and len(self._failures) < _MOST_FAILURES:
                self._failures.setdefault(_origin(raised), (raised, culprit))

    # Waiting

    def _can_deliver(self) -> bool:
        return True

    def _open(self, kind: type[_R]) -> list[_R]:
        return [each for each in self._resources[:] if isinstance(each, kind) and not each.closed]

    def _handling(self) -> list[Consumer]:
        return [each for each in self._open(Consumer) if each._has_handlers and each._is_ready]

    def _progress(self) -> int:
        total = 0
        for consumer in self._handling():
            with contextlib.suppress(Error):
                stats = consumer.stats()
                total += stats.handled + stats.failed
        return total

    def _try_round(self, seconds: float, deadline: float) -> list[Resource]:
        """Flushes each supplier and drains each consumer. Returns those that took too long."""
        waits: list[tuple[Resource, Callable[[float], None]]] = []
        if self._can_deliver():
            waits += [(each, each.flush) for each in self._open(Supplier)]
            waits += [(each, each.flush) for each in self._open(RealtimeSupplier)]
            waits += [(each, each.drain) for each in self._handling()]
        late = []
        for resource, wait in waits:
            try:
                if not (isinstance(resource, Consumer) and resource.stats().suspended):
                    wait(max(0, min(seconds, deadline - time.monotonic())))
            except (TimedOutError, UnreachableError):
                late.append(resource)
            except Error:
                pass  # nothing more comes to it, as it is closed or refused
        return late + [each for each in self._handling() if each._dispatcher.is_busy()]

    def _wait(self, deadline: float) -> list[Resource]:
        """A handler may publish, so this goes on until a whole round finds nothing to do."""
        seconds = 0.05
        while True:
            before = self._progress()
            late = self._try_round(seconds, deadline)
            is_quiet = not late and self._progress() == before
            if is_quiet or self._failures or time.monotonic() >= deadline:
                return late
            seconds = min(2 * seconds, 1)
            time.sleep(0.002)

    def _settle(self) -> list[Resource]:
        def loops() -> set[asyncio.AbstractEventLoop]:
            return {loop for each in self._handling() for loop in each._dispatcher._handler_loops}

        here = asyncio._get_running_loop()
        if here in loops():
            raise InvalidError("this would block the handlers' event loop; await settle_async()")
        late: list[Resource] = []
        deadline = time.monotonic() + self.timeout
        waiter = threading.Thread(target=lambda: late.extend(self._wait(deadline)), daemon=True)
        waiter.start()
        while waiter.is_alive():
            # An async test's loop stands still once the body has returned.
            for loop in loops():
                if not here and not loop.is_running() and not loop.is_closed():
                    loop.run_until_complete(asyncio.sleep(0.002))
            waiter.join(0.002)
        return late

    def settle(self) -> None:
        """Waits until all that was published has been handled, and raises a handler's exception."""
        __tracebackhide__ = True
        late = self._settle()
        self._raise_failure()
        if late:
            raise TimedOutError(self._describe(late))

    async def settle_async(self) -> None:
        """`settle` without blocking the event loop."""
        __tracebackhide__ = True
        late = await asyncio.to_thread(self._wait, time.monotonic() + self.timeout)
        self._raise_failure()
        if late:
            raise TimedOutError(self._describe(late))

    def _describe(self, late: list[Resource]) -> str:
        titles = " and the ".join(dict.fromkeys(each._handle.title for each in late))
        return f"after {self.timeout:g} s, events were still due for the {titles}"

    # Judging

    def expect_failure(self, kind: _Kinds = Exception, match: str = "") -> list[BaseException]:
        """From now on such exceptions do not fail the test, and it fails if none comes.

        `match` is a regular expression to find in their text. They are added to the returned list.
        """
        isinstance(None, kind)  # a TypeError is raised here, and not on a consumer's thread
        expectation = _Expectation(kind, re.compile(match))
        self._expectations.append(expectation)
        return expectation.caught

    def _raise_failure(self) -> None:
        __tracebackhide__ = True
        with self._lock:
            if not self._failures:
                return
            raised, culprit = self._failures.pop(next(iter(self._failures)))
        if hasattr(raised, "add_note"):
            raised.add_note(f"ncservice: this came from {culprit}")
        if isinstance(raised, SystemExit | KeyboardInterrupt):
            raise AssertionError(f"{culprit} raised {raised!r}") from raised
        # The frames that called the handler would fill the report with this package's source.
        frames = raised.__traceback__
        while frames and frames.tb_next and _is_ours(frames):
            frames = frames.tb_next
        raise raised.with_traceback(frames)

    def finish(self) -> None:
        """The checks at the end of a test. The fixtures and the `with` block call this."""
        __tracebackhide__ = True
        self._is_judged = True
        late = self._settle()
        self._raise_failure()
        for each in self._expectations:
            if not each.caught:
                matching = f" matching {each.pattern.pattern!r}" if each.pattern.pattern else ""
                name = getattr(each.kind, "__name__", each.kind)
                raise AssertionError(f"no handler or callback raised {name}{matching}")
        # An event that is retried for ever may be just what the test is about.
        retrying = [each for each in self._handling() if each.stats().failed]
        if late := [each for each in late if each not in retrying]:
            warnings.warn(f"{self._describe(late)}, so a failure may be missed", stacklevel=1)

    def _explain_failure(self) -> list[tuple[str, str]]:
        """Titles and texts for the report of a test that has failed, so need not fail again."""
        with self._lock:
            self._has_failed = True
            failures, self._failures = self._failures, {}
        return [
            (f"ncservice: {culprit} raised", "".join(traceback.format_exception(raised)))
            for raised, culprit in failures.values()
        ]


class LocalSite(Site):
    """New local channels, with the configuration tree at `cdb` if one is given."""

    def __init__(self, cdb: StrPath | None = None, *, timeout: float = 5) -> None:
        super().__init__(timeout)
        self.naming = "local:" if cdb is None else f"local:{os.path.abspath(cdb)}"


class DaemonSite(Site, Daemons):
    """Real daemons, which keep their data and logs in `folder`."""

    def __init__(
        self,
        folder: StrPath,
        cdb: StrPath | None = None,
        *,
        timeout: float = 5,
        programs: StrPath | None = None,
    ) -> None:
        Site.__init__(self, timeout)
        Daemons.__init__(self, folder, cdb, programs=programs)

    def _start(self) -> None:
        Daemons.__enter__(self)
        self._undo.callback(self._kill_all)

    def _can_deliver(self) -> bool:
        return any(self._is_serving(name) for name in self.services)

    def finish(self) -> None:
        __tracebackhide__ = True
        self.thaw()
        self.thaw(NAMING)
        for name, process in self._running.items():
            if process.has_ended():
                raise AssertionError(f'the daemon "{name}" ended by itself')
        super().finish()

    def _explain_failure(self) -> list[tuple[str, str]]:
        logs = {name: self.log(name).splitlines() for name in (NAMING, *self.services)}
        return super()._explain_failure() + [
            (f"ncservice: {self.folder / name}.log", "\n".join(lines[-_MOST_LOG_LINES:]))
            for name, lines in logs.items()
        ]
