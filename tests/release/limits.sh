#!/bin/bash
# The tests of each stated limit, from just below and just above, once more with every process held
# to 512 MiB of data and 20 s of processor time. Sanitizers cannot run under such a cap.
set -euo pipefail

# capped PROGRAM [CASES]
capped() {
    local output
    if ! output=$(NCS_TEST=${2:-*} prlimit --data=$((512 << 20)) --cpu=20 \
        "${NCS_BUILD:-build}/tests/$1" 2>&1) || [[ $output != *'[       OK ]'* ]]; then
        echo "$output"
        echo "$* failed, or ran no case" >&2
        exit 1
    fi
}

capped system/test_events 'the_largest_event_*'
capped system/test_events '*_nested_too_deep_*'
capped system/test_cluster_channels an_event_in_etcd_holds_8_mib
capped system/test_channels a_bad_channel_name_is_refused
capped unit/schemas/test_json
capped unit/filter/test_limits
capped unit/cdb/test_document
capped unit/engine/test_capacity
capped unit/naming/test_capacity
