"""Runs grpcio-tools' protoc. Unlike `python -m`, this imports nothing from the user's folder."""

import importlib.util
import runpy
import sys

if __name__ == "__main__":
    if not importlib.util.find_spec("grpc_tools"):
        sys.exit("There is no protoc to read .proto files with. Run: pip install grpcio-tools")
    runpy.run_module("grpc_tools.protoc", run_name="__main__")
