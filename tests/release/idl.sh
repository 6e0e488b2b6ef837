#!/bin/bash
# ncs idl import: what it writes, that this compiles, and that numbers outlast changes to the IDL.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh

build=${NCS_BUILD:-$PWD/build}
ncs=$build/bin/ncs
manual=$PWD/docs/operating/moving-from-acs.md
cp -R tests/data/idl/. "$scratch"
cd "$scratch"
mkdir tmp
export TMPDIR=$scratch/tmp

import() {
    "$ncs" idl import "$@" >said 2>&1 || die "ncs idl import $*: $(cat said)"
}

# has FILE TEXT...: each text is in the file, with any white space for a space.
has() {
    local text flat
    flat=$(tr -s ' \n' ' ' <"$1")
    for text in "${@:2}"; do
        [[ $flat == *"$text"* ]] || die "$1 lacks \"$text\": $(cat "$1")"
    done
}

lacks() {
    if grep -E "$2" "$1"; then die "$1 has \"$2\""; fi
}

# refuses STATUS TEXT COMMAND...
refuses() {
    local status=0
    "${@:3}" >said 2>&1 || status=$?
    ((status == $1)) || die "${*:3} ended with $status: $(cat said)"
    has said "$2"
}

# The manual's example
import mount.idl -o proto
has "$manual" "$(tr -s ' \n' ' ' <mount.idl)" "$(tail -n +4 proto/mount.proto | tr -s ' \n' ' ')"

# Types, comments and reports
import shapes.idl names.idl -I include -o all
has said 'shapes.idl:45: Sample.extra is any' 'shapes.idl:46: Sample.origin is an object reference' \
    'shapes.idl:28: Value.text may stand for several cases' 'names.idl:2: EOF would clash'
cat all/*.proto >all.txt
has all.txt '// const string CHANNEL = "caméra"' 'enum Door { OPEN = 0; SHUT = 1; }' \
    'message Camera { message Frame { bytes pixels = 1;' 'repeated Node children = 1;' \
    'message NodeSeq { repeated Node items = 1; }' '// One of each. message Sample {' \
    '// When it is open. CountsList counts = 1; // case OPEN' \
    '// In ticks. uint64 taken = 1; // shapes::Stamp // The grid. repeated GridList grid = 2;' \
    'message GridList { repeated float items = 1; }' 'repeated bytes blobs = 3;' \
    'message Position { double x = 1; double y = 2; }' 'message UtcT {' \
    'int32 class = 1; int32 from = 2;' 'MODE_OFF = 0; Mode_OFF2 = 1; Mode_EOF = 2;'
lacks all.txt 'Jammed|Shutter|Spare|licence|IntervalT'

# It compiles.
mkdir code
protoc -I all --c_out=code --cpp_out=code --python_out=code --java_out=code all/*.proto
protoc --c_out=code google/protobuf/any.proto
"${CC:-cc}" -fsyntax-only -I code code/*.pb-c.c
printf '#include "%s"\n' code/*.pb.h | c++ -fsyntax-only -I code -x c++ -
find code -name '*.java' -exec javac -nowarn -proc:none -cp "$build/java/lib/*" -d classes {} +

# Another import leaves what earlier ones needed from a shared include.
printf '#include <common.idl>\nmodule other { struct User { common::Spare part; }; };' >other.idl
import other.idl -I include -o all
has all/common.proto 'message Spare' 'message Reading'
import shapes.idl names.idl -I include -o all
lacks said '^(created|replaced|removed)'

# Files saved on Windows, or in Latin-1, in a folder whose name a shell would expand
# shellcheck disable=SC2016
odd='my $HOME'
mkdir "$odd"
sed '1s/^/\xef\xbb\xbf/; s/$/\r/' include/common.idl >"$odd/common.idl"
iconv -f UTF-8 -t LATIN1 shapes.idl >"$odd/shapes.idl"
import "$odd/shapes.idl" -o saved
for file in saved/shapes*.proto; do diff <(tail -n +2 "$file") <(tail -n +2 "all/${file#*/}"); done

# Numbers
version() {
    echo "module m { enum E { $1 }; struct S { $2 }; union U switch (long) { $3 }; };" >m.idl
    import m.idl -o m
}
version 'A, B, C' 'long a; E b; long c; long d;' 'case 1: long x; case 2: long y;'
sed -i '3,$s/ = / \/* = 9; *\/\n=\t/; s/ E b/ .m.E b/; s/$/\r/' m/m.proto
version 'D, C' 'string c; long e; E b; long a;' 'case 3: long z; case 2: long y;'
has said 'S.c has another type'
has m/m.proto 'enum E { A = 0; // no longer' 'D = 3; C = 2; reserved 1; }' \
    '{ string c = 5; int32 e = 6; E b = 2; int32 a = 1; reserved 3, 4; }' \
    'int32 z = 3; // case 3 int32 y = 2; // case 2 } reserved 1;'
version 'C, A' 'E b;' 'case 2: long y;'
sed -i 's/reserved 1, 3, 4, 5, 6;/reserved 1, 3 to 6;/' m/m.proto
has m/m.proto '3 to 6'
version 'C, A, B' 'long a; E b;' 'case 2: long y;'
has m/m.proto '{ A = 0; C = 2; B = 4; reserved 1, 3; }' '{ int32 a = 7; E b = 2;'
mv m.idl moved.idl
import moved.idl -o m
has m/moved.proto '{ int32 a = 7; E b = 2;'
[[ ! -e m/m.proto ]] || die "the file of the renamed IDL is still there"
protoc -I m -o /dev/null m/moved.proto

# Errors, which write nothing
printf 'module m {\n struct S { long; };\n};\n' >bad.idl
echo 'module m { struct S { char other; }; };' >twin.idl
refuses 2 'bad.idl:2:' "$ncs" idl import mount.idl bad.idl -o none
refuses 2 'shapes.idl:1: cannot find common.idl; pass its folder with -I' \
    "$ncs" idl import shapes.idl -o none
printf 'struct A { long x; };\nЖ struct B { long x; };\n' >stray.idl
refuses 2 'stray.idl:2: IDL allows the character U+0416' "$ncs" idl import stray.idl -o none
refuses 2 'cannot read absent.idl' "$ncs" idl import absent.idl -o none
refuses 2 'm::S is declared otherwise' "$ncs" idl import moved.idl twin.idl -o none
refuses 2 'with -o DIR' "$ncs" idl import mount.idl
mkdir bin
refuses 1 'install omniidl' env PATH="$scratch/bin" "$ncs" idl import mount.idl -o none
ln -s "$(python3 -c 'import sys; print(sys.executable)')" bin/python3
refuses 1 'omniidl is not on the PATH' env PATH="$scratch/bin" "$ncs" idl import mount.idl -o none
[[ ! -e none ]] || die "a failed import made its folder"
mkdir own
echo '// Mine.' >own/mount.proto
refuses 2 'own/mount.proto was not written by' "$ncs" idl import moved.idl mount.idl -o own
[[ $(cat own/*) == '// Mine.' ]] || die "a failed import changed its folder"
sed -i '$d' m/moved.proto
refuses 2 'm/moved.proto, as it is damaged' "$ncs" idl import moved.idl -o m
[[ -z $(find tmp -name 'ncs-idl-*') ]] || die "temporary folders were left"
