#!/bin/bash
# The wheel and the jar do the main job on a host that has none of their libraries, and no protoc.
#
# `make test` gives no argument: the files of build/dist-host then run with those libraries hidden.
# `make test-dist` gives a version of glibc: the files of build/dist then run on only that glibc.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh
build=$(realpath "${NCS_BUILD:-build}")
glibc=${1:-}
host=(bwrap --die-with-parent --dev-bind / /)

if ! "${host[@]}" true; then
    echo "skipped: bubblewrap cannot make a mount namespace here"
    exit 77
fi

if [[ $glibc ]]; then
    dist=$build/dist
    runtime=$build/portable/runtime
    toolchain=$build/portable/toolchain/usr
    python=$runtime/bin/python
    # Every distribution has libgcc_s and libz beside glibc, so manylinux counts on them.
    mkdir "$scratch/lib64"
    cp -a "$toolchain"/*/sysroot/lib64/*.so* "$runtime"/lib/lib{gcc_s,z}.so.1* "$scratch/lib64"
    host+=(--tmpfs /usr --ro-bind "$scratch/lib64" /usr/lib64 --symlink "$runtime/bin/bash" /usr/bin/sh
        --ro-bind /lib/terminfo /usr/share/terminfo --tmpfs "$toolchain" --setenv PATH "$runtime/bin")
else
    dist=$build/dist-host
    python=$(command -v python3)
    for file in /usr/lib/*/lib{zmq,czmq,sodium,protobuf-c,yaml-0,jansson,unistring,curl,microhttpd}.so* \
        "$(command -v protoc)"; do
        [[ -L $file ]] || host+=(--ro-bind /dev/null "$file")
    done
fi
if "${host[@]}" "$build/bin/ncs" --version 2>/dev/null; then die "the host's libraries are not hidden"; fi

# A program's own libzmq and libsodium, at their worst: global, and fatal if libncs calls them.
cat >"$scratch/own.c" <<'END'
void *zmq_ctx_new(void) { __builtin_trap(); }
int sodium_init(void) { __builtin_trap(); }
END
cc -shared -fPIC -nostdlib "$scratch/own.c" -o "$scratch/own.so"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=etcd \
    -addext subjectAltName=IP:127.0.0.1 -keyout "$scratch/etcd.key" -out "$scratch/etcd.pem" 2>/dev/null
protoc --proto_path=schemas --java_out="$scratch" fridge.proto
# shellcheck disable=SC2016 # the backquotes are Markdown's
for language in python java; do
    sed -n '/^```'$language'$/,/^```$/{p; /^```$/q}' docs/reference/$language.md | sed '1d; $d' >"$scratch/$language"
done
mv "$scratch/python" "$scratch/first.py"
mv "$scratch/java" "$scratch/First.java"
cp schemas/fridge.proto "$scratch"
user=$PWD/tests/release/bundles/user.py
cd "$scratch"
javac --release 17 -cp "$dist/*" -d classes First.java fridge/Fridge.java

"${host[@]}" "$python" -m venv 'a venv'
python="$scratch/a venv/bin/python"
"${host[@]}" "$python" -m pip install --quiet --disable-pip-version-check --no-compile \
    --only-binary :all: "$(echo "$dist"/*.whl)[protoc]" numpy pytest pyzmq
"${host[@]}" "$python" "$user" main-job "$dist" "$glibc"
# The authorities are where the RHEL family keeps them, and nowhere else.
"${host[@]}" --tmpfs /etc --ro-bind /etc/passwd /etc/passwd \
    --ro-bind etcd.pem /etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem "$python" "$user" authorities
