/* Plays a Script of script.proto to the daemon that host.h runs. */
#ifndef TESTS_FUZZ_SCRIPT_H
#define TESTS_FUZZ_SCRIPT_H

#include "tests/fuzz/host.h"

/* Longer than any of the daemon's timeouts. */
enum { MOST_WAIT_MS = 100000 };

/* It passes over a step that damages a row. */
void script_take_step(const Fuzz__Script *script, const Fuzz__Step *step);

/* A newcomer must get a listing, which shows all that the peers left behind. */
void script_require_listing(const Fuzz__Script *script);

void script_destroy_channels(const Fuzz__Script *script);

#endif
