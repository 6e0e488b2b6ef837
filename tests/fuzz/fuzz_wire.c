/* Sequences of frames from several peers, into the engine or the registry. script.proto has the
 * form of an input. Whatever they sent, the daemon must then serve a newcomer, and get back
 * all its memory and disk once the channels are destroyed. */
#include "base/clock.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Fuzz__Script *script = fuzz__script__unpack(NULL, size, data);
    if (!script) return 0;
    host_start(script);
    for (size_t i = 0; i < script->n_steps; i++) script_take_step(script, script->steps[i]);
    script_require_listing(script);
    host_wait(MOST_WAIT_MS * MILLISECOND);
    host_fail_jobs(0);
    script_destroy_channels(script);
    host_wait(MOST_WAIT_MS * MILLISECOND);
    require(host_is_empty());
    host_stop();
    fuzz__script__free_unpacked(script, NULL);
    return 0;
}
