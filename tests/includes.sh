#!/bin/bash
# Includes point one way, and the check of that notices one that does not.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh

scripts/check-includes

find base schemas cdb transport daemon naming ncservice clients examples -name '*.h' -print0 |
    xargs -0 cp --parents -t "$scratch"

# refused FOLDER INCLUDE
refused() {
    mkdir -p "$scratch/$1"
    echo "#include $2" >"$scratch/$1/stray.c"
    if scripts/check-includes "$scratch" 2>"$scratch/said"; then die "$1 may include $2"; fi
    grep -q "^$1/stray.c:1: " "$scratch/said" || die "$1 and $2: $(cat "$scratch/said")"
    rm "$scratch/$1/stray.c"
}

refused base '"schemas/frame.h"'
refused base '<ncs/type.h>'
refused base '<sys/param.h>'
refused cdb '"schemas/wire.pb-c.h"'
refused naming '<ncs.h>'
refused ncservice/engine '"transport/transport.h"'
refused ncservice/engine '"../store/store.h"'
refused clients/c '"ncservice/store/store.h"'
refused clients/c/include/ncs '"base/status.h"'
refused clients/cpp '<base/status.h>'
refused clients/browser '"clients/c/core/client.h"'
refused examples '"base/clock.h"'
refused clients/new '<ncs.h>'
