/* A monitor reads the whole site about once a second, on a thread of its own, for `ncs top`, the
 * browser and its metrics. It outlasts any outage. Any thread may call it, except to close it. */
#ifndef MONITOR_MONITOR_H
#define MONITOR_MONITOR_H

#include <jansson.h>
#include <ncs.h>

#include "base/clock.h"
#include "clients/monitor/history.h"

#define MONITOR_STEP SECOND

typedef struct monitor monitor;

/* Opens a client without waiting for the daemons. A NULL `log` means the program's usual one. */
typedef ncs_status monitor_connect_fn(const char *naming, ncs_log_fn *log, void *user,
                                      ncs_client **client);

/* Borrows `naming`. It waits briefly for the first reading, and succeeds while naming is down.
 * NCS_INVALID if `connect` says so, as it does of a malformed endpoint, and NCS_DENIED if
 * that reading is refused for its key. */
ncs_status monitor_open(const char *naming, monitor_connect_fn *connect, monitor **opened);

/* Sets *self to NULL, which it may already be. */
void monitor_close(monitor **self);

/* The newest reading. The caller changes nothing in it, and drops it with json_decref. Only one
 * thread at a time may have snapshots, as jansson's reference counts race between threads.
 *
 *     {"time", "naming": {"endpoint", "up", "error", "daemons"}, "services", "channels",
 *      "consumers", "groups", "workers", "responders", "suppliers", "lost"}
 *
 * Naming is "up" while any of its daemons answers. "daemons" is then the "naming" of
 * ncs_admin_overview, and otherwise empty. The services that it knows are read all the same.
 *
 * "services" are those of ncs_admin_overview, by name, each also with "channels" (a count), "rate"
 * and "pending", which are null while it is down. One that has left naming stays for ten minutes,
 * as not "up". Where the overview has no "endpoint", that is empty.
 *
 * "channels" are those of ncs_admin_overview, completed as by monitor_complete: the troubled ones
 * first, and then by name.
 *
 * "consumers" are those of all channels, the worst first. So are "groups", "workers",
 * "responders" and "suppliers", but only those in trouble. "lost" has the clients that any channel
 * lost within LOST_CLIENT_MEMORY, the newest first. */
json_t *monitor_snapshot(monitor *self);

/* Adds to a channel's report what only time can tell:
 *
 * - "rate" on the channel and its suppliers, consumers, groups, workers and responders: events a
 *   second, or null until known;
 * - "trouble" on each of those: an array of the words in trouble.h;
 * - "troubled" on the channel: whether any of them has some;
 * - "channel" on each of those, and "group" on workers;
 * - "lost": its lost clients, the newest first, each with "channel", "role" and "age" in seconds.
 *
 * It sorts the consumers, with the worst first. */
ncs_status monitor_complete(monitor *self, json_t *channel);

/* As history_points. */
ncs_status monitor_history(monitor *self, history_scope scope, const char *name, json_t **points);

/* Lends its client until the monitor is closed. NCS_UNREACHABLE, with the cause, while neither
 * naming nor any service answers. */
ncs_status monitor_client(monitor *self, ncs_client **client);

#endif
