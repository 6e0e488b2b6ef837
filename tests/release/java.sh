#!/bin/bash
# The programs of docs/reference/java.md and the fridge example work from the jar, as the page runs them.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh
build=$(realpath "${NCS_BUILD:-build}")

# first_block LANGUAGE
first_block() {
    awk -v opening='```'"$1" '$0 == opening { on = 1; next } on && /^```/ { exit } on' docs/reference/java.md
}

start_naming "$build/bin"
start_service "$build/bin"

mkdir -p "$scratch/first/build/java"
ln -s "$build/java/lib" "$scratch/first/build/java/lib"
ln -s "$PWD/schemas" "$scratch/first/schemas"
first_block java >"$scratch/first/First.java"
commands=$(first_block sh | grep -v '^make ')
printed=$(cd "$scratch/first" && bash -ec "$commands")
[[ $printed == 3.7 ]] || die "the first program printed: $printed"

class_path="$build/java/lib/*:$build/java/test-classes"

# check_program SECTION OUTPUT
check_program() {
    # shellcheck disable=SC2016 # the backquotes are Markdown's
    sed -n "/^## $1"'$/,/^```$/p' docs/reference/java.md | sed '1,/^```java$/d; $d' >"$scratch/Section.java"
    printed=$(java -cp "$class_path" "$scratch/Section.java")
    [[ $printed == "$2" ]] || die "the program of \"$1\" printed: $printed"
}
check_program 'Camera frames' 7
check_program Commands 4.0

start_daemon consumer java -cp "$class_path" FridgeConsumer >"$scratch/out"
consumer=$!
java -cp "$class_path" FridgeSupplier &
supplier=$!

deadline=$((SECONDS + 60))
until (($(wc -l <"$scratch/out") >= 2)); do
    ((SECONDS < deadline)) || die "no events came: $(cat "$scratch/consumer.log")"
    sleep 0.05
done
expected=$'event 1: 3.5 K from the reference\nevent 2: 3.0 K from the reference'
[[ $(head -n 2 "$scratch/out") == "$expected" ]] || die "the consumer printed: $(cat "$scratch/out")"

# Both leave the channel on a signal, and are not merely lost to it.
kill "$supplier" "$consumer"
wait "$supplier" "$consumer" || true
info=$("$build/bin/ncs" info fridge --json)
[[ $info != *'"pid"'* ]] || die "a client stayed behind: $info"
