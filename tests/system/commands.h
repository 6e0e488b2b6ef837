/* What the tests of commands share. Their channel is "mount", and a request is a probe.Sample. */
#ifndef TESTS_SYSTEM_COMMANDS_H
#define TESTS_SYSTEM_COMMANDS_H

#include <stdatomic.h>

#include "tests/system/harness.h"

/* A ready responder to samples, whose `size` and `respond` this fills in. */
ncs_consumer *open_responder(ncs_client *client, ncs_consumer_options options,
                             ncs_handler_fn *handler, void *user);

/* Makes a request and waits. `reply` may be NULL. */
ncs_status request_sample(ncs_supplier *supplier, int64_t number, int timeout_ms,
                          const ncs_event **reply);

/* A request that is under way. It belongs to the site. */
typedef struct asked {
    atomic_int calls;
    ncs_status status;
    char reason[256];
} asked;

ncs_reply_fn note_outcome; /* whose `user` is an `asked` */
asked *ask(site *s, ncs_supplier *supplier, int64_t number, int timeout_ms);

/* Waits for its callback, which must give that status, and a reason that contains `text`. */
#define assert_outcome(request, wanted, text)                                                      \
    do {                                                                                           \
        asked *awaited = (request);                                                                \
        WAIT_UNTIL(awaited->calls);                                                                \
        assert_contains(awaited->reason, text);                                                    \
        assert_string_equal(ncs_status_name(awaited->status), #wanted);                            \
    } while (0)

/* From the channel's info: one count of its requests, and how many of them responders hold. */
int64_t count_requests(site *s, const char *key);
int64_t count_held(site *s);

#endif
