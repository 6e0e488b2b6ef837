/* The host of an engine or a registry that is given a script. It checks all that the daemon sends
 * and logs. There is one at a time. */
#ifndef TESTS_FUZZ_HOST_H
#define TESTS_FUZZ_HOST_H

#include "base/buffer.h"
#include "schemas/frame.h"
#include "tests/fuzz/script.pb-c.h"

enum { HOST_PEERS = 6 };

typedef struct peer {
    void *link; /* the daemon's connection or visitor; NULL while there is none */
    uint64_t sequence;
    uint32_t answered; /* the id in the last answer */
    ncs_status status; /* of that answer */
} peer;

void host_start(const Fuzz__Script *script);
void host_stop(void);

/* Any number names one of the peers. */
peer *host_peer(uint32_t number);

/* Takes over the frame. */
void host_receive(peer *from, blob *frame);
void host_disconnect(peer *gone);

/* Does all that is due, the disks' jobs included. No time passes. */
void host_settle(void);

void host_wait(int64_t nanoseconds);
void host_reload(void);
void host_crash(bool write_lands);
void host_fail_jobs(uint32_t pattern);

/* A crash, after which one row of the durable disk is damaged. From then on the engine may refuse
 * to start. It is then no longer running, and only host_stop may follow. */
void host_damage(const Fuzz__Damage *damage);
bool host_is_running(void);

/* Appends an Ncs__Binding for each of an engine's channels, borrowing its name. */
void host_list_channels(buffer *bindings);

/* Whether the daemon holds no channel, charges nothing to its budget, and has empty disks. */
bool host_is_empty(void);

#endif
