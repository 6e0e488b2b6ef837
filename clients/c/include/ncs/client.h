/* A client: a program's connections to naming and to the services, shared by its suppliers and
 * consumers. It does not survive fork. */
#ifndef NCS_CLIENT_H
#define NCS_CLIENT_H

#include <ncs/status.h>

typedef struct ncs_client ncs_client;

typedef enum ncs_state {
    NCS_STATE_CONNECTED = 1,    /* back after an outage */
    NCS_STATE_RECONNECTING = 2, /* the service is lost, and is being looked for */
    NCS_STATE_CLOSED = 3,       /* final: kicked, destroyed, denied, or lost for good */
} ncs_state;

/* Tells that a supplier's or consumer's connection changed; opening and closing it yourself are not
 * told. Calls come in order on the client's callback thread. The strings are borrowed. If memory
 * stays too short to keep a handle's callbacks, the handle ends with NCS_STATE_CLOSED, which is
 * always told, and closing it fails. */
typedef void ncs_state_fn(ncs_state state, const char *channel, const char *reason, void *user);

typedef struct ncs_client_options {
    size_t size;
    const char *name;        /* what operators see; by default the program's name */
    int timeout_ms;          /* for each call that has no timeout of its own; 5000 */
    int wait_ms;             /* how long opening waits for daemons that are not up; not at all */
    bool no_reconnect;       /* stay off once a connection is lost */
    int idle_ms;             /* silence after which a channel is checked for a restart; 2000 */
    int check_interval_ms;   /* time between those checks; 2000 */
    ncs_log_level log_level; /* the least level logged; NCS_LOG_INFO */
    ncs_log_fn *log;         /* the log sink; by default standard error */
    void *log_user;
    size_t local_memory; /* bytes for local channels' events, and again for their store; 256 MiB */
    /* Paths of key files, for daemons that use keys. Give both or neither; "" stands for none. */
    const char *key;        /* this program's secret key; $NCS_KEY */
    const char *server_key; /* the naming daemons' public key; $NCS_SERVER_KEY */
} ncs_client_options;

/* `naming` is the naming daemon's endpoint, or up to 8 with commas between them. NULL means
 * $NCS_NAMING, or else tcp://127.0.0.1:7300. NCS_UNREACHABLE if none answers, and NCS_DENIED if a
 * key is unknown, wrong or missing.
 *
 * "local:" needs no daemon. It gives channels that all such clients in this process share, and that
 * last until the last of them is closed. "local:DIR" also reads their configuration tree.
 * NCS_CONFLICT if they already have another tree, or another local_memory. */
NCS_API ncs_status ncs_client_open(const char *naming, const ncs_client_options *options,
                                   ncs_client **client);

/* Closes its consumers, then its suppliers, then itself, and sets *client to NULL, which it may
 * already be. All their handles are gone whatever it returns: the first failure of those closes.
 * Calls that are waiting on other threads return NCS_CLOSED. */
NCS_API ncs_status ncs_client_close(ncs_client **client);

/* Makes every call that is now waiting on this client return NCS_INTERRUPTED. Later calls are not
 * affected. Safe in a signal handler. */
NCS_API void ncs_client_interrupt(ncs_client *client);

#endif
