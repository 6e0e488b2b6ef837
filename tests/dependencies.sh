#!/bin/bash
# Only missing packages are installed, after saying so, and plain make installs none. The system's
# package tools are replaced by scripts that note what they were asked.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh

bin=$scratch/bin
mkdir "$bin"
ln -s "$(command -v env)" "$bin"

tool() {
    printf '#!/bin/sh\n%s\n' "$2" >"$bin/$1"
    chmod +x "$bin/$1"
}

# expect STATUS PATTERN COMMAND...: the pattern covers all that it prints.
expect() {
    local wanted=$1 pattern=$2 printed status=0
    shift 2
    printed=$("$@" 2>&1) || status=$?
    # shellcheck disable=SC2053 # a pattern
    [[ $status == "$wanted" && $printed == $pattern ]] || die "$*: status $status, and: $printed"
}

need() {
    PATH=$bin scripts/need-packages "$@"
}

expect 0 '*not Debian*: have lack' need have lack

tool dpkg-query 'case "$*" in *have) echo " installed " ;; *gone) echo " config-files " ;; esac'
tool apt-get 'echo "apt-get $*"'
tool id 'echo 0'
expect 0 '' need have
expect 0 'Installing*: lack gone?apt-get*update*install*recommends lack gone' need have lack gone

tool id 'echo 1000'
expect 1 '*no sudo*apt-get update && apt-get install lack' need have lack
tool sudo 'echo sudo; exec "$@"'
expect 0 'Installing*through sudo: lack?sudo*update?sudo*recommends lack' need have lack

tool pkg-config 'case "$*" in *libzmq*) exit 1 ;; esac'
expect 2 'Cannot find the module libzmq.*sudo apt-get install libzmq3-dev?Elsewhere*' \
    env PATH="$bin:$PATH" make --silent BUILD="$scratch/build"

# In a fresh clone, a test that is a script gets the programs that it runs.
plan=$(make --dry-run test BUILD="$scratch/build" SANITIZE= \
    TESTS='tests/release/bench.sh tests/release/demo-cluster.sh tests/run-junit')
for program in bin/ncs-bench system/etcd .jar; do
    [[ $plan == *"$program"* ]] || die "nothing makes $program"
done

tool apt-get 'exit 100'
expect 1 '*Could not install*apt-get install lack' need lack
