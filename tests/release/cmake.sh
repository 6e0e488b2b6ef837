#!/bin/bash
# The CMake example builds and runs against an installed copy that was moved, with spaces in paths.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh

make --silent install BUILD="${NCS_BUILD:-build}" PREFIX="$scratch/first"
prefix="$scratch/moved here"
mv "$scratch/first" "$prefix"
cp -R examples/cmake "$scratch/my source"
cd "$scratch"
unset MAKEFLAGS

quietly() {
    "$@" >log 2>&1 || die "$* failed: $(cat log)"
}

# Two libraries that each hold Timestamp, linked whole into one program.
cat >>'my source/CMakeLists.txt' <<'END'
foreach(name one two)
  file(WRITE "${CMAKE_BINARY_DIR}/${name}.proto" "syntax = 'proto3';
    import 'google/protobuf/timestamp.proto'; message ${name} { google.protobuf.Timestamp t = 1; }")
  add_library(${name} OBJECT)
  ncservice_generate(${name} PROTOS "${CMAKE_BINARY_DIR}/${name}.proto")
  target_link_libraries(supplier PRIVATE ${name})
endforeach()

foreach(version 0.99 1.0 0.1...<0.2)
  find_package(ncservice ${version} QUIET)
  if(ncservice_FOUND)
    message(FATAL_ERROR "${ncservice_VERSION} passes for ${version}")
  endif()
endforeach()
END
quietly cmake -S 'my source' -B 'my build' -DCMAKE_PREFIX_PATH="$prefix"
quietly cmake --build 'my build' --parallel 2

start_naming "$prefix/bin"
start_service "$prefix/bin"
mkfifo input
'my build/consumer' <>input >heard 2>consumer.log &
await_ready consumer $!
'my build/supplier'
echo >input
wait $!
[[ $(cat heard) == 'azimuth 180, wind 0' ]] || die "the consumer printed: $(cat heard)"

# An import gains a field, and with it an import of its own.
sed -i 's|^package.*|& import "google/protobuf/duration.proto";|
    s|double elevation = 2;|& google.protobuf.Duration age = 3;|' 'my source/proto/lab/sky.proto'
quietly cmake --build 'my build' --target supplier
'my build/supplier'
[[ $("$prefix/bin/ncs" schema mount) == *'Duration age = 3'* ]] || die "the code was not generated again"
