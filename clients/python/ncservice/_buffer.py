"""libncs's buffers as memoryviews. A buffer is released when the last view of it goes."""

import ctypes
import os
import sys
from collections.abc import Callable
from typing import Any

from ._errors import InvalidError
from ._native import call, ffi, lib

# The buffers that suppliers have lent, by the address of their bytes.
_borrowed: dict[int, Any] = {}


def _address(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def _view(function: Callable[..., int], *arguments: object, borrowed: bool) -> memoryview:
    """For a function whose last argument receives a buffer."""
    slot = ffi.new("ncs_buffer **")
    getpid, pid, is_finalizing = os.getpid, os.getpid(), sys.is_finalizing

    def release(data: Any) -> None:
        # A child may have reused the buffer's descriptors, and at exit libncs may be unloaded.
        if getpid() == pid and not is_finalizing():
            if borrowed:
                _borrowed.pop(_address(data), None)
            lib.ncs_buffer_release(slot)

    try:
        call(function, *arguments, slot)
    except BaseException:  # a signal handler can raise after a success
        lib.ncs_buffer_release(slot)
        raise
    data = ffi.gc(lib.ncs_buffer_data(slot[0]), release)
    if borrowed:
        _borrowed[_address(data)] = slot[0]
    memory = ffi.buffer(data, lib.ncs_buffer_size(slot[0]))
    # The collector runs the finalizers of a garbage cycle in any order, and one of them may read a
    # view. With this hidden from it, `release` runs only when no reference is left.
    ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(memory))
    return memoryview(memory)


def keep_body(lent: Any, index: int) -> memoryview:
    return _view(lib.ncs_bundle_keep_body, lent, index, borrowed=False).toreadonly()


def borrow(supplier: Any, size: int) -> memoryview:
    return _view(lib.ncs_supplier_borrow, supplier, size, borrowed=True)


def publish_borrowed(supplier: Any, kind: Any, filled: memoryview, _size: int, options: Any) -> int:
    """ncs_publish_buffer with the arguments of ncs_publish_bytes."""
    buffer = _borrowed.get(_address(ffi.from_buffer(filled))) if filled.c_contiguous else None
    if buffer is None or filled.nbytes != lib.ncs_buffer_size(buffer):
        raise InvalidError(
            "the buffer was not borrowed from this supplier, or is only a part of one; "
            "publish_bytes takes any bytes"
        )
    return int(lib.ncs_publish_buffer(supplier, kind, buffer, options))
