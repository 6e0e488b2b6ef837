/* The soak's channels, the seats for suppliers and consumers on each, and the peers that take them.
 */
#ifndef TESTS_SOAK_SEATS_H
#define TESTS_SOAK_SEATS_H

#include "tests/soak/child.h"
#include "tests/soak/history.h"

/* Each kind of channel is on every service. The steady one is never killed, and nor is the first
 * peer of each language, so that a leak has the whole run to show. The replicated one has two
 * instances on etcd. */
enum { STEADY, MORTAL, REPLICATED, SERVICES };
enum { STEADY_PEERS = 4, PEERS = 9 };
enum { OPERATING_PEER = 0 }; /* its key has the right Admin */

enum {
    KINDS = 21,
    CHANNELS = SERVICES * KINDS,
    CONSUMERS_A_CHANNEL = 3,
    SEATS_A_CHANNEL = SUPPLIERS_A_CHANNEL + CONSUMERS_A_CHANNEL,
    SEATS = CHANNELS * SEATS_A_CHANNEL,
};

typedef enum role { SUPPLIER, PLAIN, REPLAY, DURABLE, WORKER, RESPONDER } role;

typedef enum verb {
    IDLE,
    CONNECT,
    OPEN,
    PUBLISH,
    FLUSH,
    DRAIN,
    SUSPEND,
    RESUME,
    CLOSE,
    REVIVE,
    PURGE,
    REQUEST
} verb;

/* A supplier or consumer that a peer opens whenever it has not. */
typedef struct seat {
    struct peer *peer;
    channel_history *channel;
    role role;
    manner manner;
    const char *name;
    place own_place, *place;
    struct opening *opening;
    bool settled;
    bool reserved;    /* for an operator's action, so the dice pass it over */
    bool short_lived; /* a supplier that closes after each order to publish */
} seat;

typedef struct opening {
    uint32_t id;
    seat *seat;
    source source;
    reader reader;
} opening;

typedef struct peer {
    child process; /* first, as its callback is given this */
    const char *program;
    bool in_c, connected;
    uint32_t starts;
    verb doing;
    seat *subject;
    uint32_t publishing;
    int64_t deadline;
} peer;

extern const char *const service_names[SERVICES];
extern const char *const role_names[];
extern channel_history channels[CHANNELS];
extern seat seats[SEATS];
extern peer peers[PEERS];

/* Configures the channels, and deals their seats out to the peers. */
void seats_create(site *s);

/* A channel's first seat. Its suppliers come first, and then its consumers. */
seat *seats_of(const channel_history *channel);

/* The service's first channel with that trait. */
channel_history *channel_with(int service, channel_trait trait);

/* From 0 to `limit` - 1, by the run's seed. */
uint32_t pick(size_t limit);
void pick_seed(uint64_t seed);

#endif
