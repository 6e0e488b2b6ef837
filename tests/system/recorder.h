/* A recorder keeps what the library tells a test on other threads, for the main thread to assert
 * on. Give its callbacks the recorder as `user`. Its lines are shown if the test fails. */
#ifndef TESTS_SYSTEM_RECORDER_H
#define TESTS_SYSTEM_RECORDER_H

#include "tests/system/site.h"

typedef struct recorder recorder;

typedef struct recorded_event {
    char type[48];
    char domain[32];
    char name[32];
    char supplier[32];
    int64_t time;
    uint64_t count;
    size_t size;
    bool redelivered;
    int64_t source; /* these two are from the body of an unpacked probe.Sample */
    int64_t number;
    int64_t handled_ms; /* by now_ms */
} recorded_event;

recorder *recorder_new(site *s);

ncs_handler_fn record_event;
ncs_state_fn record_state;
ncs_loss_fn record_loss;
ncs_fate_fn record_fate;
ncs_run_fn record_run;
ncs_log_fn record_log;

/* Options with every callback set to the recorder. The client's also check for restarts every
 * 100 ms. `name` may be NULL. */
ncs_client_options recorder_client_options(recorder *r);
ncs_consumer_options recorder_consumer_options(recorder *r, const char *name);
ncs_supplier_options recorder_supplier_options(recorder *r, const char *name);

/* While a recorder is held, record_event records its event and then waits. */
void recorder_hold(recorder *r);
void recorder_release(recorder *r);

size_t recorder_count(recorder *r);
recorded_event recorder_event(recorder *r, size_t index);

/* How many times that state, or a loss for that reason, was told. */
size_t recorder_states(recorder *r, ncs_state state);
size_t recorder_losses(recorder *r, ncs_loss_reason reason);

/* The sum of the counts told for that reason. */
uint64_t recorder_lost(recorder *r, ncs_loss_reason reason);

/* How many events were told to have that fate. It fails unless the fates told so far number the
 * events from 1, each once. */
uint64_t recorder_fates(recorder *r, ncs_fate fate);

/* Each log line, state, loss, run signal and fate other than acceptance makes a line, such as
 * "warning: ...", "closed <channel>: ...", "loss <channel>: ...", "refused 4+2: ..." or
 * "run stop <channel>: after 3 events". These count the lines that contain `text`, and give the
 * first of them, or NULL. */
size_t recorder_lines(recorder *r, const char *text);
const char *recorder_line(recorder *r, const char *text);

#endif
