/* The engine on a simulated clock, with one channel and the connections of simulated clients.
 *
 * Tests know the engine only by engine.h and by frames. There is one rig at a time, and it owns all
 * that its calls return. Times are milliseconds. A call that cannot do its work fails the test. */
#ifndef TESTS_UNIT_ENGINE_RIG_H
#define TESTS_UNIT_ENGINE_RIG_H

#include <jansson.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/macros.h"
#include "schemas/batch.h"
#include "tests/unit/engine/sim_disk.h"
#include "tests/unit/unit.h"

#define RIG_CHANNEL "mount"
#define RIG_TEST(name) cmocka_unit_test_teardown(name, rig_teardown)

enum { RIG_GRACE = 10000, RIG_CLIENT_TIMEOUT = 60000, RIG_HANDLE = 7 };

/* Zero means the default. */
typedef struct rig_options {
    uint64_t memory, disk;
    int64_t grace;
    bool disks;    /* the engine has both storages */
    bool fallible; /* it may run out of memory, and so cut a peer off in any call */
} rig_options;

/* Both end the last rig. `yaml` is the channel's settings file. */
void rig_start(const char *yaml, ...) PRINTF_LIKE(1);
void rig_start_with(rig_options options, const char *yaml);
int rig_teardown(void **state);

ncs_status rig_reload(const char *yaml);

/* Lets the engine and the clients answer each other until all is quiet. No time passes. */
void rig_run(void);

/* Lets time pass, calling the engine at each deadline that it names. */
void rig_wait(int64_t milliseconds);

sim_disk *rig_durable(void);
sim_disk *rig_scratch(void);

/* Has the disk do its oldest job, and runs the rig. False if it had none. */
bool rig_finish_job(sim_disk *disk);

/* Ends the engine with no warning, and starts another from the durable disk. Every connection
 * breaks. The write under way is made only if `lands`. */
void rig_crash(bool lands);

/* The same after a clean stop. False if that could not write the best-effort channel. */
bool rig_restart(void);

/* Says whether clients can find the service. After a crash they can at once, unless this says not.
 */
void rig_set_findable(bool findable);
/* Tells the engine that its host is stopping, and runs the rig. */
void rig_stop(void);

/* Changes the date, and not the steady clock. */
void rig_step_utc(int64_t milliseconds);

/* In nanoseconds, as on the wire. */
int64_t rig_steady(void);
int64_t rig_utc(void);

/* Events are numbered from 1 as they are published, whoever supplies them. */
uint32_t rig_next_event(void);

/* A client with one supplier or consumer. */
typedef struct peer peer;

/* Each may be NULL, and may call peer_send but not rig_run. */
typedef struct peer_role {
    void (*on_response)(peer *self, const Ncs__Response *response);
    void (*on_delivery)(peer *self, const delivery_header *header, const blob *batch);
    void (*destroy)(peer *self);
} peer_role;

struct peer {
    const peer_role *role;
    peer *older;
    const char *name;
    struct connection *link; /* NULL while it is away */
    identity identity;
    uint64_t session, generation, attempt;
    bool silent; /* it sends no pings */
    bool frozen; /* nor does it read, so its messages stay in `unread` */
    buffer unread;
    int64_t last_spoke;
    uint32_t last_request, last_answered;
    ncs_status status;      /* of the last answer */
    ncs_status ended;       /* of the notice that ended its handle or its connection */
    char error[ERROR_SIZE]; /* the text of the last failure of either kind */
};

/* A zeroed struct of `size` bytes that begins with a peer. It borrows `name`. */
void *peer_new(size_t size, const peer_role *role, const char *name);

/* Gives one that is away a connection, with nothing attached. */
void peer_connect(peer *self);

/* Breaks the connection, if there is one. */
void peer_drop(peer *self);

/* The same for a frozen one, which loses what it had not read, and runs again. */
void peer_drop_unread(peer *self);

/* Lets a frozen one read what it was sent, and runs the rig. */
void peer_thaw(peer *self);

/* Both only feed the engine. The first takes over the frame. */
void peer_send(peer *self, blob *frame);
void peer_tell(peer *self, Ncs__Request *request);

/* Sends the request, runs the rig, and returns the status of the answer. If that waits for the
 * durable disk, jobs are done and time passes until it comes. */
ncs_status peer_ask(peer *self, Ncs__Request *request);

/* Fills in all but the role, and asks on a new connection. */
ncs_status peer_attach(peer *self, Ncs__Attach *attach);

void peer_detach(peer *self);

/* An operator's request. `consumer_name` is "" for the whole channel. */
ncs_status rig_admin(Ncs__Admin__Action action, const char *consumer_name);

/* Lists, retries or purges dead letters, until the last page or until the service is busy or
 * out of memory, and returns how many. A listing writes their tries into `listed`, by number. */
uint64_t rig_dead(Ncs__Admin__Action action, const char *consumer_name, const char *filter,
                  uint32_t *listed);

/* Returns the count in the answer. */
uint64_t rig_purge(void);
/* What the last purge did. */
const Ncs__Purge *rig_last_purge(void);
ncs_status rig_purge_type(const char *type, const char *schema);

/* A fresh INFO report, valid until the next. */
const json_t *rig_info(void);
/* The same for the service as a whole. */
const json_t *rig_service(void);

/* The entry with that name in the report's "suppliers" or "consumers", or NULL. */
const json_t *info_member(const json_t *report, const char *role, const char *name);

/* An integer that must be there. */
uint64_t info_count(const json_t *object, const char *key);

#define expect_channel(key, count) assert_int_equal(info_count(rig_info(), key), count)
#define expect_text(text, part)                                                                    \
    assert_string_equal(strstr(text, part) ? (part) : (text), part) /* shows both on failure */

#endif
