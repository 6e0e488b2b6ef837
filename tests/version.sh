#!/bin/bash
# Every program and package gives the Makefile's version, and a change of it rebuilds what holds it.
set -euo pipefail
bin=${NCS_BUILD:-build}/bin
version=$(sed -n 's/^VERSION := //p' Makefile)

same() {
    [[ $2 == "$3" ]] && return
    echo "$1 gives \"$2\", not \"$3\"" >&2
    exit 1
}

for program in ncs ncnaming ncservice; do
    same "$program --version" "$("$bin/$program" --version)" "$program $version"
done
same pyproject.toml "$(sed -n 's/^version = "\(.*\)"$/\1/p' clients/python/pyproject.toml)" "$version"
same pom.xml "$(sed -n 's|^  <version>\(.*\)</version>$|\1|p' clients/java/pom.xml)" "$version"
while read -r named; do
    same "the manual" "$named" "$version"
done < <(grep -ohP 'ncservice[-:_]\K\d+\.\d+\.\d+' README.md docs/*.md docs/*/*.md)

build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
object=$build/obj/base/status.o
for wanted in 7.7.1 7.7.2; do
    make --silent BUILD="$build" VERSION=$wanted "$object" >/dev/null
    same "an object built for $wanted" "$(grep -ao '7\.7\.[12]' "$object" | sort -u)" $wanted
done
same "making it again" "$(make --silent BUILD="$build" VERSION=7.7.2 "$object")" ""
