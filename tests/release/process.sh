#!/bin/bash
# libncs leaves the process to its program: it links no call that installs a signal handler or a hook,
# or that ends the process. protoc-c's code asserts that a message is of its own type, so assert stays.
set -euo pipefail
build=${NCS_BUILD:-build}
calls='sigaction|(__sysv_|bsd_)?signal|signalfd|(__cxa_)?atexit|(__register|pthread)_atfork|_?exit|abort|raise'

linked() {
    nm --dynamic --undefined-only --format=just-symbols "$1" | grep -E "^($calls)(@|$)"
}

if linked "$build/lib/libncs.so"; then
    echo "libncs links the calls above" >&2
    exit 1
fi
if ! linked "$build/bin/ncservice" >/dev/null; then
    echo "the check does not even see that ncservice takes signals" >&2
    exit 1
fi
