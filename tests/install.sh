#!/bin/bash
# The quick start and the C page's first program compile against the installed package, outside the
# checkout, and run against the installed daemons.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh

prefix=$scratch/prefix
make --silent install BUILD="${NCS_BUILD:-build}" PREFIX="$prefix" DESTDIR="$scratch/stage"
[[ ! -e $prefix ]] || die "make install wrote outside DESTDIR"
mv "$scratch/stage$prefix" "$prefix"
[[ -z $(find "$scratch/stage" ! -type d) ]] || die "make install wrote outside PREFIX"

cp examples/quickstart.c schemas/fridge.proto "$scratch"
# shellcheck disable=SC2016 # the backquotes are Markdown's
sed -n '/^```c$/,/^```$/{p; /^```$/q}' docs/reference/c-api.md | sed '1d; $d' >"$scratch/first.c"
cd "$scratch"
"$prefix/bin/ncs" generate fridge.proto -o generated
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
read -ra compile <<<"${CC:-cc} -std=c11 -Wall -Wextra -Werror ${SANITIZE:+-fsanitize=$SANITIZE}"
read -ra flags <<<"$(pkg-config --cflags --libs ncs)"
for program in quickstart first; do
    "${compile[@]}" "$program.c" -Igenerated generated/fridge.pb-c.c "${flags[@]}" -o "$program"
done
[[ $(readelf --dynamic quickstart) == *'[libncs.so.0]'* ]] || die "the soname is not libncs.so.0"

for header in "$prefix"/include/ncs/*.h; do
    "${compile[@]}" -pedantic -fsyntax-only "${flags[@]}" -include "$header" -xc - <<<'int alone;' ||
        die "$header does not compile by itself"
done

start_naming "$prefix/bin"
start_service "$prefix/bin"
for program in quickstart first; do
    printed=$(LD_LIBRARY_PATH=$prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "./$program")
    [[ $printed == 'difference: 3.7' ]] || die "$program printed: $printed"
done
[[ $("$prefix/bin/ncs" ls) == *fridge* ]] || die "the installed ncs does not list the channel"
