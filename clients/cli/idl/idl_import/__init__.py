"""The body of `ncs idl import`, for Python 3.9 or later with its standard library alone.

`sources` runs omniidl, whose `backend` describes the IDL in the terms of `model`. `convert` gives
that protobuf's names and numbers, with `names` and what `previous` reads of an earlier import.
`layout` shares the types out among files, `render` makes their text, and `main` writes them.
"""
