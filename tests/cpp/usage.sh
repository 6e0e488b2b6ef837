#!/bin/bash
# The C++ client as a user meets it: the manual's programs against the installed header, the
# compiler's words on mistakes, and the fridge example.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh
build=$(realpath "${NCS_BUILD:-build}")

make --silent install BUILD="$build" PREFIX="$scratch/prefix"
# shellcheck disable=SC2016 # the backquotes are Markdown's
awk '/^```cpp$/ && !seen++ { on = 1; next } /^```$/ { on = 0 } on' docs/reference/cpp.md >"$scratch/first.cpp"
program_under() {
    # shellcheck disable=SC2016
    sed -n "/^## $1\$/"',/^```$/p' docs/reference/cpp.md | sed '1,/^```cpp$/d; $d'
}
program_under 'Camera frames' >"$scratch/camera.cpp"
program_under Commands >"$scratch/commands.cpp"
cp schemas/fridge.proto "$scratch"
cd "$scratch"
export PKG_CONFIG_PATH=$scratch/prefix/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
read -ra compile <<<"${CXX:-c++} -Wall -Wextra -Wconversion -pedantic -Werror"
read -ra flags <<<"$(pkg-config --cflags --libs ncs protobuf)"
protoc --cpp_out=. fridge.proto
for program in first commands; do
    "${compile[@]}" -std=c++17 -isystem . "$program.cpp" "$build/gen/schemas/fridge.pb.o" \
        "${flags[@]}" -Wl,-rpath,"$scratch/prefix/lib" -o "$program"
done
printed=$(NCS_NAMING=local: ./first)
[[ $printed == 3.7 ]] || die "with local channels the first program printed: $printed"

cat >>camera.cpp <<'EOF'
std::span<std::uint8_t> writable(const ncs::Buffer &frame) { return frame.span(); }
std::span<const std::uint8_t> readable(const ncs::View &frame) { return frame; }
EOF
"${compile[@]}" -std=c++20 camera.cpp "${flags[@]}" -Wl,-rpath,"$scratch/prefix/lib" -o camera

echo 'syntax = "proto3"; option optimize_for = LITE_RUNTIME; message Lite {}' >lite.proto
protoc --cpp_out=. lite.proto
cat >mistakes.cpp <<'EOF'
#include <ncs.hpp>
#include "fridge.pb.h"
#include "lite.pb.h"
using Block = fridge::TemperatureDataBlockEvent;
void mistakes(ncs::Supplier<> &any, ncs::Supplier<Block> &blocks, ncs::Consumer<> &consumer) {
    any.publish(Lite());
    any.publish(3.7);
    blocks.publish(google::protobuf::FileOptions());
    consumer.subscribe([](const auto &) {});
    consumer.subscribe([](const Block &, int) {});
}
EOF
if "${compile[@]}" -std=c++20 -isystem . -fsyntax-only mistakes.cpp "${flags[@]}" 2>errors; then
    die "the mistakes compiled"
fi
for words in 'a lite message has no schema' 'a class that protoc --cpp_out generated' \
    'is not among the' 'does not name its type' 'a handler takes (const Message &)'; do
    grep 'error' errors | grep -F "$words" >/dev/null || die "no error says \"$words\": $(cat errors)"
done

start_naming "$build/bin"
start_service "$build/bin"
printed=$(./first)
[[ $printed == 3.7 ]] || die "the first program printed: $printed"
printed=$(./commands)
[[ $printed == '4 4' ]] || die "the commands program printed: $printed"
printed=$(./camera)
[[ $printed == 2097152 ]] || die "the camera program printed: $printed"

start_daemon consumer "$build/examples/fridge-consumer-cpp" >readings
consumer=$!
"$build/examples/fridge-supplier-cpp" &
supplier=$!
deadline=$((SECONDS + 30))
until grep -qx 'event 2: 3.0 K from the reference' readings; do
    ((SECONDS < deadline)) || die "the example's consumer printed: $(cat readings)"
    sleep 0.05
done
kill "$supplier" "$consumer"
wait "$supplier" || die "the example's supplier failed"
wait "$consumer" || die "the example's consumer failed: $(cat consumer.log)"
