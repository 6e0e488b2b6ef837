#!/bin/bash
# The Debian package, unpacked outside the checkout: the command lines of its units start daemons
# that carry an event and reload, a program compiles against its headers, and the manual's links work.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh

root=$scratch/root
package=$(make --silent deb BUILD="${NCS_BUILD:-build}" | tail -n 1)
dpkg-deb --raw-extract "$package" "$root"
owners=$(dpkg-deb --contents "$package" | awk '{ print $2 }' | sort -u)
[[ $owners == root/root ]] || die "the package's files belong to $owners"
for library in libzmq5 libsodium23 libczmq4 libprotobuf-c1 libsqlite3-0 libzstd1; do
    [[ $(dpkg-deb --field "$package" Depends) == *"$library "* ]] || die "no dependency on $library"
done
for file in /etc/default/ncservice /etc/ncservice/cdb/services.yaml; do
    grep -qx "$file" "$root/DEBIAN/conffiles" || die "an upgrade would overwrite $file"
done
for file in man/man1/{ncs,ncs-pub,ncnaming,ncservice}.1.gz bash-completion/completions/ncs; do
    [[ -s $root/usr/share/$file ]] || die "the package lacks $file"
done
for file in "$root"/usr/bin/* "$root"/usr/lib/*/libncs.so.0; do
    facts=$(readelf --wide --program-headers --dynamic --dyn-syms "$file")
    for mark in GNU_RELRO BIND_NOW __stack_chk_fail printf_chk; do
        [[ $facts == *"$mark"* ]] || die "$file is not hardened: it lacks $mark"
    done
done

broken=$(find "$root/usr/share/doc" -name '*.md' | while read -r page; do
    while read -r link; do
        [[ -e ${page%/*}/$link ]] || echo "${page#"$root"} links to $link"
    done < <(awk '/^```/ { code = !code; next } !code' "$page" | grep -oP '\]\(\K(?!https?:)[^)# ]+(?=[)#])')
done)
[[ -z $broken ]] || die "the package lacks what its manual links to: $broken"

# configure_from VERSION: the package's own part of that step, with a usermod that only prints.
configure_from() {
    PATH=$scratch/stubs:$PATH SUDO_USER=alice sh packaging/debian/ncservice.postinst configure "$1" 2>&1
}
mkdir "$scratch/stubs"
ln -s /bin/echo "$scratch/stubs/usermod"
grep -q 'usermod -aG' "$root/DEBIAN/postinst" || die "the package lacks its postinst"
[[ $(configure_from '') == '-aG ncservice alice'* ]] || die "the installing user is not let in"
[[ $(configure_from 0.1.0) == *WARNING*'-aG ncservice alice'* ]] || die "an upgrade gives no warning"
[[ -z $(configure_from 0.2.0) ]] || die "a later upgrade changes the group again"
cd "$scratch"

# setting UNIT KEY: the key's values, a line each, with their paths moved under $root.
setting() {
    find "$root" -name "$1.service" -exec sed -n "s/^$2=//p" {} + |
        sed -E "s#(^|[ =-])/(etc|usr|var)/#\1$root/\2/#g"
}

# run_line UNIT LINE: becomes that command, in the environment that systemd would give it.
run_line() {
    set -af +u
    eval "$(setting "$1" Environment)"
    # shellcheck source=/dev/null
    source "$(setting "$1" EnvironmentFile | sed 's/^-//')"
    eval "exec $2"
}

declare -A pid_of
start_unit() {
    local user
    user=$(setting "$1" User)
    grep -q "^u $user " "$root"/usr/lib/sysusers.d/*.conf || die "$1 runs as \"$user\", not as ours"
    start_daemon "$1" run_line "$1" "$(setting "$1" ExecStart)"
    pid_of[$1]=$!
}

start_units() {
    start_unit ncnaming
    NCS_NAMING=$(endpoint_of ncnaming)
    echo "NCS_NAMING=$NCS_NAMING" >>"$root/etc/default/ncservice"
    start_unit ncservice
    start_unit ncs-browse
    export NCS_NAMING
}

reload_unit() {
    local line
    while read -r line; do
        (MAINPID=${pid_of[$1]} run_line "$1" "$line") >/dev/null 2>"$scratch/reload.log" || return 1
    done < <(setting "$1" ExecReload)
}

# await_log UNIT TEXT
await_log() {
    local deadline=$((SECONDS + 30))
    until grep -q "$2" "$1.log"; do
        ((SECONDS < deadline)) || die "$1 did not log \"$2\": $(cat "$1.log")"
        sleep 0.05
    done
}

# Only the ports differ from an installation's, and they are set where its administrator would.
cat >>"$root/etc/default/ncservice" <<'END'
NCNAMING_FLAGS="--listen tcp://127.0.0.1:*"
NCS_BROWSE_FLAGS="--listen 127.0.0.1:0"
END
start_units
ncs=$root/usr/bin/ncs
examples=$root/usr/share/doc/ncservice/examples

start_daemon sub "$ncs" sub fridge --count 1 --idle 30s --json >events
"$ncs" pub fridge TemperatureDataBlockEvent '{"absolute_diff": 3.5}' --proto "$examples/fridge.proto"
wait $!
grep -q '"absolute_diff":3.5' events || die "ncs sub printed: $(cat events)"
[[ -d $root/var/lib/ncservice/default ]] || die "the service keeps its data elsewhere"

address=$(sed -n 's|.*listening on http://\([^/]*\)/.*|\1|p' ncs-browse.log)
exec 3<>"/dev/tcp/${address/://}"
printf 'GET /api/overview HTTP/1.0\r\nHost: %s\r\n\r\n' "$address" >&3
[[ $(cat <&3) == *"$NCS_NAMING"* ]] || die "the browser does not watch this site"

echo 'MaxConsumers: many' >"$root/etc/ncservice/cdb/channels/mount.yaml"
for unit in ncnaming ncservice; do
    if reload_unit $unit; then die "$unit reloads a bad tree"; fi
    grep -q mount.yaml:1 reload.log || die "the failed reload said: $(cat reload.log)"
done
echo 'EventReliability: Persistent' >"$root/etc/ncservice/cdb/channels/mount.yaml"
for unit in ncnaming ncservice; do
    reload_unit $unit || die "$unit does not reload: $(cat reload.log)"
    await_log $unit 'reloaded the configuration'
done
"$ncs" pub mount Parked '{}'
[[ $("$ncs" info mount --json) == *'"persistent":true'* ]] || die "the tree under /etc has no effect"

library=$(dirname "$(find "$root" -name libncs.so)")
"$ncs" generate "$examples/fridge.proto" -o .
cmake -S "$examples/cmake" -B cmake-build -DCMAKE_PREFIX_PATH="$root/usr" >cmake.log 2>&1 ||
    die "CMake cannot use the package: $(cat cmake.log)"
read -ra compile <<<"${CC:-cc} $examples/quickstart.c fridge.pb-c.c -I. $(PKG_CONFIG_PATH=$library/pkgconfig \
    pkg-config --define-variable=includedir="$root/usr/include" --define-variable=libdir="$library" \
    --cflags --libs ncs)"
"${compile[@]}" -o quickstart
printed=$(LD_LIBRARY_PATH=$library ./quickstart)
[[ $printed == 'difference: 3.7' ]] || die "the quick start printed: $printed"

# With keys, set up as the manual says.
kill "${pid_of[@]}"
wait "${pid_of[@]}"
cd "$root/etc/ncservice"
"$ncs" keygen naming >/dev/null 2>&1
cat >cdb/access.yaml <<END
Keys:
$("$ncs" keygen service 2>/dev/null)
    Register: default
$("$ncs" keygen browser 2>/dev/null)
    Read: "*"
END
cd "$scratch"
sed -n "s#/etc/#$root/etc/#; /^NC[A-Z_]*=/p" "$root/usr/share/doc/ncservice/docs/operating/install.md" \
    >>"$root/etc/default/ncservice"
cat >>"$root/etc/default/ncservice" <<'END'
NCNAMING_FLAGS+=" --listen tcp://127.0.0.1:*"
NCS_BROWSE_FLAGS+=" --listen 127.0.0.1:0"
END
start_units
listed=$("$ncs" ls --key "$root/etc/ncservice/browser.key_secret" --server-key "$root/etc/ncservice/naming.key")
[[ $listed == *mount* ]] || die "with keys, ncs ls printed: $listed"
if "$ncs" ls 2>refusal; then die "a client with no key is let in"; fi
grep -q 'requires a key' refusal || die "a client with no key was told: $(cat refusal)"

# A key that is removed is refused after a reload, though a bad channel file makes that fail.
sed -i '/^  "\?browser"\?:/,$d' "$root/etc/ncservice/cdb/access.yaml"
echo 'MaxConsumers: many' >"$root/etc/ncservice/cdb/channels/mount.yaml"
for unit in ncservice ncnaming; do
    if reload_unit $unit; then die "$unit reloads a bad tree"; fi
    await_log $unit 'access.yaml took effect'
done
if "$ncs" ls --key "$root/etc/ncservice/browser.key_secret" \
    --server-key "$root/etc/ncservice/naming.key" 2>refusal; then die "a revoked key is let in"; fi
grep -q 'unknown key' refusal || die "a revoked key was told: $(cat refusal)"
