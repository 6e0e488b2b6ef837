"""The client, the default one, and what its suppliers and consumers have in common."""

import json
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from google.protobuf.message import Message

from ._dynamic import class_of
from ._handle import Handle, Resource, handle_of, is_exiting
from ._native import call, call_for_text, callback, decode, ffi, lib
from ._records import State
from ._values import (
    Duration,
    Struct,
    amount,
    interval,
    milliseconds,
    optional_text,
    optional_wait,
    text,
)

StateCallback = Callable[[State, str], object]

_LEVELS = {
    lib.NCS_LOG_DEBUG: logging.DEBUG,
    lib.NCS_LOG_INFO: logging.INFO,
    lib.NCS_LOG_WARNING: logging.WARNING,
    lib.NCS_LOG_ERROR: logging.ERROR,
}


@callback("ncs_log_fn *")
def _relay_log(level: int, line: Any, user: Any) -> None:
    if handle := handle_of(user):
        handle.logger.log(_LEVELS[level], "%s", decode(line))


@callback("ncs_state_fn *")
def relay_state(number: int, channel: Any, reason: Any, user: Any) -> None:
    """Under a pattern or a list, `on_state` hears only of the consumer as a whole."""
    if not (handle := handle_of(user)):
        return
    state, name, cause = State(number), decode(channel), decode(reason)
    is_whole = name == handle.channel
    if is_heard := "on_channel_state" in handle.callbacks and "*" not in name and "," not in name:
        handle.tell("on_channel_state", name, state, cause)
    if is_whole and "on_state" in handle.callbacks:
        handle.tell("on_state", state, cause)
    # A pattern's outage is logged once, and not for each of its channels.
    elif not is_heard and (is_whole or state is State.CLOSED or "*" not in handle.channel):
        level = logging.INFO if state is State.CONNECTED else logging.WARNING
        change = f"{state.name.lower()}: {cause}" if cause else state.name.lower()
        handle.logger.log(level, 'for the %s, "%s" is %s', handle.title, name, change)


def _script_name() -> str | None:
    """It tells an operator more than "python3" does."""
    script = Path(sys.argv[0] if sys.argv else "")
    name = script.parent.name if script.name == "__main__.py" else script.name
    usable = name.isprintable() and 0 < len(name.encode()) <= 255 and not name.startswith("-")
    return name if usable else None


def _path(what: str, path: str | os.PathLike[str] | None) -> Any:
    return optional_text(what, None if path is None else os.fspath(path))


def _call_for_count(function: Callable[..., int], *arguments: object) -> int:
    count = ffi.new("uint64_t *")
    call(function, *arguments, count)
    return int(count[0])


class Client(Resource):
    """A program's connections to naming and to the services.

    `naming` is an endpoint, or "local:" for channels inside this process; by default $NCS_NAMING.
    Closing a client closes its consumers and then its suppliers.
    """

    def __init__(
        self,
        naming: str | None = None,
        *,
        name: str | None = None,
        timeout: Duration = 5,
        wait: Duration | None = None,
        reconnect: bool = True,
        idle: Duration | None = None,
        check_interval: Duration | None = None,
        logger: logging.Logger | None = None,
        local_memory: int | None = None,
        key: str | os.PathLike[str] | None = None,
        server_key: str | os.PathLike[str] | None = None,
    ) -> None:
        handle = Handle("client", "client", logger or logging.getLogger("ncservice"))
        self._timeout_ms = optional_wait("timeout", timeout)
        handle.timeout_ms = self._timeout_ms
        options = Struct(
            "ncs_client_options",
            name=optional_text("name", _script_name() if name is None else name),
            timeout_ms=self._timeout_ms,
            wait_ms=optional_wait("wait", wait),
            no_reconnect=not reconnect,
            idle_ms=interval("idle", idle),
            check_interval_ms=interval("check_interval", check_interval),
            log_level=lib.NCS_LOG_DEBUG,
            # One opened by a late atexit function may outlive the interpreter.
            log=ffi.NULL if is_exiting() else _relay_log,
            log_user=handle.user,
            local_memory=amount("local_memory", local_memory),
            key=_path("key", key),
            server_key=_path("server_key", server_key),
        )
        handle.open(optional_text("naming", naming), options.pointer)
        self._hold(handle)

    def _wait(self, timeout: Duration | None) -> int:
        return self._timeout_ms if timeout is None else milliseconds("timeout", timeout)

    def _about(self, channel: str) -> tuple[Any, Any]:
        return self._handle.pointer, text("channel", channel)

    def names(self) -> list[dict[str, Any]]:
        """The entries in naming, as `ncs names --json` prints them."""
        return list(json.loads(call_for_text(lib.ncs_admin_names, self._handle.pointer)))

    def channels(self) -> list[dict[str, Any]]:
        """Every service's channels, as `ncs ls --json` prints them."""
        return list(json.loads(call_for_text(lib.ncs_admin_channels, self._handle.pointer)))

    def info(self, channel: str) -> dict[str, Any]:
        """One channel, as `ncs info --json` prints it."""
        return dict(json.loads(call_for_text(lib.ncs_admin_info, *self._about(channel))))

    def overview(self) -> dict[str, Any]:
        """All "services" and "channels" at once."""
        return dict(json.loads(call_for_text(lib.ncs_admin_overview, self._handle.pointer)))

    def types(self, channel: str) -> dict[str, type[Message] | None]:
        """A message class for each type that the channel has seen, or None if it has no schema."""
        array, count = ffi.new("ncs_type ***"), ffi.new("size_t *")
        try:
            call(lib.ncs_admin_types, *self._about(channel), array, count)
            found = (array[0][i] for i in range(count[0]))
            return {decode(lib.ncs_type_name(each)): class_of(each) for each in found}
        finally:
            for i in range(count[0]):
                lib.ncs_type_release(array[0] + i)
            lib.ncs_free(array[0])

    def suspend(self, channel: str, consumer: str) -> None:
        """Suspends any program's consumer, given by its name or id."""
        call(lib.ncs_admin_suspend, *self._about(channel), text("consumer", consumer))

    def resume(self, channel: str, consumer: str) -> None:
        """Resumes any program's consumer, given by its name or id."""
        call(lib.ncs_admin_resume, *self._about(channel), text("consumer", consumer))

    def kick(self, channel: str, consumer: str) -> None:
        """Closes any program's consumer for good. A durable one loses its place."""
        call(lib.ncs_admin_kick, *self._about(channel), text("consumer", consumer))

    def release_name(self, channel: str, consumer: str) -> None:
        """Frees a durable name from the key that last had it. Its events stay."""
        call(lib.ncs_admin_release_name, *self._about(channel), text("consumer", consumer))

    def purge(self, channel: str) -> int:
        """Discards every consumer's pending events, and returns how many there were."""
        return _call_for_count(lib.ncs_admin_purge, *self._about(channel))

    def purge_events(
        self,
        channel: str,
        type: str | None = None,
        schema: str | None = None,
        timeout: Duration | None = None,
    ) -> dict[str, Any]:
        """Purges all that is pending, or one type, and reports as `ncs purge --json` does."""
        choice = optional_text("type", type), optional_text("schema", schema)
        about = self._about(channel)
        report = call_for_text(lib.ncs_admin_purge_events, *about, *choice, self._wait(timeout))
        return dict(json.loads(report))

    def dead_letters(
        self, channel: str, consumer: str | None = None, *, filter: str | None = None
    ) -> Iterator[dict[str, Any]]:
        """Yields the dead letters of a durable consumer or a group, or of all of them.

        Each is as `ncs dead --json` prints it. They are fetched a page at a time.
        """
        choice = optional_text("consumer", consumer), optional_text("filter", filter)
        cursor = ffi.new("uint64_t *")
        while True:
            page = call_for_text(lib.ncs_admin_dead_letters, *self._about(channel), *choice, cursor)
            yield from json.loads(page)
            if not cursor[0]:
                return

    def retry_dead(
        self, channel: str, consumer: str | None = None, *, filter: str | None = None
    ) -> int:
        """Makes dead letters pending again, and returns how many."""
        choice = optional_text("consumer", consumer), optional_text("filter", filter)
        return _call_for_count(lib.ncs_admin_retry_dead, *self._about(channel), *choice)

    def purge_dead(
        self, channel: str, consumer: str | None = None, *, filter: str | None = None
    ) -> int:
        """Discards dead letters, and returns how many."""
        choice = optional_text("consumer", consumer), optional_text("filter", filter)
        return _call_for_count(lib.ncs_admin_purge_dead, *self._about(channel), *choice)

    def set_aside(self, channel: str, consumer: str) -> int:
        """Makes dead letters of what a durable consumer or a group is retrying, and counts them."""
        name = text("consumer", consumer)
        return _call_for_count(lib.ncs_admin_set_aside, *self._about(channel), name)

    def destroy(self, channel: str) -> None:
        """Removes the channel with its events, and closes its suppliers and consumers for good."""
        call(lib.ncs_admin_destroy, *self._about(channel))

    def run_start(self, channel: str, timeout: Duration | None = None) -> None:
        """Starts a run for every group of the channel."""
        call(lib.ncs_run_start, *self._about(channel), self._wait(timeout))

    def run_stop(self, channel: str, timeout: Duration | None = None) -> None:
        """Stops the run, and waits until the events before the stop are handled."""
        call(lib.ncs_run_stop, *self._about(channel), self._wait(timeout))

    def run_terminate(self, channel: str, timeout: Duration | None = None) -> list[dict[str, Any]]:
        """Stops the run and tells the workers to close. Returns the "groups" of `info`."""
        report = call_for_text(lib.ncs_run_terminate, *self._about(channel), self._wait(timeout))
        return list(json.loads(report))


class _Default:
    """The client of the suppliers and consumers that are given none."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock = threading.RLock()
        self._client: Client | None = None

    def get(self) -> Client:
        with self._lock:
            if self._client is None or self._client.closed:
                self._client = Client()
            return self._client


_default = _Default()
os.register_at_fork(after_in_child=_default.forget)


class Attachment(Resource):
    """A supplier, a consumer or a history query."""

    def __init__(
        self, channel: str, client: Client | None, timeout: Duration | None = None
    ) -> None:
        if not isinstance(client, Client | None):
            raise TypeError(f"client must be a Client, not {type(client).__name__}")
        self._channel_text = text("channel", channel)
        self._channel = channel
        self._client = client or _default.get()
        self._timeout = timeout

    @property
    def channel(self) -> str:
        return self._channel

    @property
    def client(self) -> Client:
        """The client that it was opened with, or the default one."""
        return self._client

    def _wait(self, timeout: Duration | None) -> int:
        return self._client._wait(self._timeout if timeout is None else timeout)

    def _new_handle(self, kind: str, noun: str) -> Handle:
        parent = self._client._handle
        handle = Handle(kind, f'{noun} on channel "{self._channel}"', parent.logger, parent)
        handle.channel = self._channel
        return handle

    def _open(self, handle: Handle, options: Struct) -> None:
        handle.owner = self._client
        handle.open(self._client._handle.pointer, self._channel_text, options.pointer)
        self._hold(handle)
