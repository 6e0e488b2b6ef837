#!/bin/bash
# The tree keeps its layers, and scripts/check-includes notices each way of breaking them.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh

scripts/check-includes

find base schemas cdb transport daemon naming ncservice clients examples bench -name '*.h' -print0 |
    xargs -0 cp --parents -t "$scratch"
export NCS_BUILD=$scratch/build
scripts/check-includes "$scratch"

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
refused clients/cpp/include/ncs '<base/status.h>'
refused clients/browser '"clients/c/core/client.h"'
refused examples '"base/clock.h"'
refused clients/new '<ncs.h>'
refused bench/harness '"bench/peers/peers.h"'
refused transport '<zmq.h>'
refused transport/zmq '<czmq.h>'

# says TEXT...: the check fails on the scratch tree, and prints each of those.
says() {
    if "${check:-scripts/check-includes}" "$scratch" 2>"$scratch/said"; then die "nothing said: $*"; fi
    for text; do
        grep -qF "$text" "$scratch/said" || die "no \"$text\" in: $(cat "$scratch/said")"
    done
}

# A cycle through a .c file, in which no header includes another.
touch "$scratch"/base/stray_{one,other}.h
echo '#include "base/stray_other.h"' >"$scratch/base/stray_one.c"
echo '#include "base/stray_one.h"' >"$scratch/base/stray_other.c"
says 'units form a cycle' base/stray_one base/stray_other

# A cycle of calls that no include shows.
mkdir -p "$NCS_BUILD/obj/base"
echo 'void other(void); void one(void) { other(); }' >"$scratch/base/stray_one.c"
echo 'void one(void); void other(void) { one(); }' >"$scratch/base/stray_other.c"
touch -d yesterday "$scratch"/base/stray_*
scripts/check-includes "$scratch"
for unit in base/stray_{one,other}; do
    ${CC:-cc} -c "$scratch/$unit.c" -o "$NCS_BUILD/obj/$unit.o"
done
says 'units form a cycle' base/stray_one base/stray_other
rm "$scratch"/base/stray_*

for i in {1..25}; do echo >"$scratch/bench/stray_$i.c"; done
scripts/check-includes "$scratch"
echo >"$scratch/bench/stray_26.c"
says 'bench/ has more than 25 .c files'
rm "$scratch"/bench/stray_*

# Rows that let two folders use each other, even for one header.
for granted in cdb cdb/cdb.h; do
    sed "s|^base\$|base $granted|" scripts/check-includes | install /dev/stdin "$scratch/check"
    check=$scratch/check says 'folders form a cycle' base cdb
done
