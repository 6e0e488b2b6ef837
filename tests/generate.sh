#!/bin/bash
# ncs generate, ncs schema -o and ncs schema check, with programs built from what they write.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh
build=$(realpath "${NCS_BUILD:-build}")
PATH=$build/bin:$PATH

cp -R tests/data/generate "$scratch/my site"
cd "$scratch/my site"
read -ra compile <<<"${CC:-cc} -std=c11 -Wall -Wextra -Werror ${SANITIZE:+-fsanitize=$SANITIZE}"

# expect STATUS TEXT COMMAND...: it ends with that status, and prints the text.
expect() {
    local status=0 printed
    printed=$("${@:3}" 2>&1) || status=$?
    [[ $status == "$1" && $printed == *"$2"* ]] || die "${*:3} gave $status, and printed: $printed"
}

# build_program NAME FOLDER [MORE...]
build_program() {
    local sources
    mapfile -t sources < <(find "$2" -name '*.c')
    "${compile[@]}" "$1.c" -I"$2" "${sources[@]}" "${@:3}" -I"$build/include" -L"$build/lib" -lncs \
        -lprotobuf-c -Wl,-rpath,"$build/lib" -o "$1"
}

# ncs generate

expect 0 code/google/protobuf/timestamp.pb-c.c ncs generate -I . lab/reading.proto edition.set -o code
# The second copy of Timestamp stands for another library's.
build_program supplier code code/google/protobuf/timestamp.pb-c.c
expect 0 plain/units/units.pb-c.c ncs generate lab/alarm.proto units/units.proto -o plain
mkdir usual
protoc --c_out=usual lab/alarm.proto units/units.proto
for folder in lab units; do diff -r usual/$folder plain/$folder || die "$folder differs from protoc's code"; done

protoc -o lacking.set lab/alarm.proto
echo 'syntax = "proto2"; message Old { optional group Part = 1 {} }' >group.proto
expect 2 --include_imports ncs generate lacking.set -o refused
expect 2 'Old.part is a group' ncs generate group.proto -o refused
expect 2 'supplier.c: this is not a descriptor set' ncs generate supplier.c -o refused
expect 2 '-o DIR is missing' ncs generate group.proto
expect 1 protobuf-c-compiler env PATH=/nowhere "$build/bin/ncs" generate edition.set -o refused
[[ ! -e refused ]] || die "a failed run wrote files"
expect 1 'cannot write supplier.c/' ncs generate edition.set -o supplier.c

# The types of the C code agree with those that other languages take from the same files.

mkdir -p cdb/channels
for channel in lab drives check; do echo 'KeepLast: true' >cdb/channels/$channel.yaml; done
start_naming "$build/bin"
start_daemon service ncservice --naming "$NCS_NAMING" --data "$scratch/data" --cdb cdb
ncs sub lab --json --count 1 >seen 2>"$scratch/sub.log" &
await_ready sub $!
./supplier
wait $!
expect 0 '{"time":"1970-01-02T00:00:00Z","gain":0.0,"sensor":"","count":7,' cat seen
expect 0 'optional float gain = 2;' ncs schema lab
expect 0 'syntax = "proto3"' ncs schema lab
expect 0 'lab.Reading: accepted' ncs schema check lab --proto lab/reading.proto
expect 0 'modern.Drive: accepted' ncs schema check drives --proto edition.set

# ncs schema -o. The alarm has a later version of Length than the reading.

mkdir -p later/units
sed 's/double metres = 1;/& float error = 2;/' units/units.proto >later/units/units.proto
alarm=(ncs pub lab Alarm '{"text": "hot", "margin": {"error": 0.5}}' --proto lab/alarm.proto -I later)
"${alarm[@]}"
ncs pub lab Opaque '{}'
expect 0 'Opaque is opaque' ncs schema lab -o live
expect 0 live/units.proto ncs schema lab -o live/
ncs generate -I live live/*.proto -o live-code >/dev/null
build_program consumer live-code
mkfifo input
./consumer <>input >heard 2>"$scratch/consumer.log" &
await_ready consumer $!
./supplier
"${alarm[@]}"
echo >input
wait $!
expect 0 'reading 86400 1 0' cat heard
expect 0 'alarm hot 2 1.5 0.5' cat heard

echo '// mine' >>live/units.proto
rm live/lab.proto
expect 1 'live/units.proto exists with other contents' ncs schema lab -o live
[[ ! -e live/lab.proto ]] || die "a refused run wrote a file"
expect 0 live/lab.proto ncs schema lab -o live --force
if grep -q mine live/units.proto; then die "--force kept the file"; fi

ncs schema lab Alarm -o one >/dev/null
if grep -rq Reading one; then die "the files of one type hold another"; fi
ncs pub drives Drive '{"serial": 1}' --proto edition.set
ncs schema drives -o modern >/dev/null
expect 0 accepted ncs schema check --proto modern/modern.proto --against edition.set

sed -i 's/double metres/string metres/' later/units/units.proto
echo 'syntax = "proto3"; import "units/units.proto"; message Odd { units.Length a = 1; }' >odd.proto
ncs pub lab Odd '{}' --proto odd.proto -I later
expect 1 'cannot share files' ncs schema lab -o clash

# ncs schema check

echo 'syntax = "proto3"; message P { float az = 1; }' >old.proto
echo 'syntax = "proto3"; message P { float az = 1; float el = 2; } message Q {}' >wider.proto
echo 'syntax = "proto3"; message P { double az = 1; }' >changed.proto
ncs pub check P '{}' --proto old.proto
before=$(ncs schema check)
[[ $before == *'float az = 1;'* ]] || die "the channel named check shows: $before"
expect 0 'float az' ncs schema check P
expect 0 'P: accepted' ncs schema check check --proto wider.proto
expect 0 'Q: accepted, as a new type' ncs schema check check Q --proto wider.proto
expect 3 'KeepLast holds an event' ncs schema check check --proto changed.proto
expect 3 '"supplier":false,"consumer":false' ncs schema check check P --proto changed.proto --consumer --json
[[ $(ncs schema check) == "$before" ]] || die "a check changed the channel's types"
expect 2 'no message "R"' ncs schema check check R --proto wider.proto
expect 1 nowhere ncs schema check nowhere --proto wider.proto
expect 1 'no naming daemon' ncs schema check check --proto changed.proto --naming "ipc://$PWD/absent"
[[ $(ncs ls) != *nowhere* ]] || die "a check made a channel"

NCS_NAMING=local:
expect 0 'P: accepted' ncs schema check --proto wider.proto --against old.proto
expect 0 'no longer defines Q' ncs schema check --proto old.proto --against wider.proto
expect 3 'double az = 1' ncs schema check --proto changed.proto --against old.proto
expect 3 'string metres' ncs schema check Odd --proto odd.proto -I later --against odd.proto
expect 2 'give no CHANNEL' ncs schema check lab --proto old.proto --against old.proto
