# The module itself is generated from libncs's headers when the wheel is built.
from typing import Any

ffi: Any
