/* A pattern: the standing request of a consumer of many channels, by which each matching channel
 * gets a place for it. It belongs to no channel, and is sent no events. This file keeps and stores
 * patterns, pattern_places.h makes their places, and pattern_requests.h serves their clients. */
#ifndef ENGINE_PATTERN_H
#define ENGINE_PATTERN_H

#include <jansson.h>

#include "ncservice/engine/roles/consumer/consumer.h"

typedef struct pattern {
    list in_directory, in_connection;
    directory *directory;
    uint64_t number; /* the id of its row, if it is durable */
    quota_charge charge;
    char *durable; /* or NULL */

    /* What it wants. A durable one's hold until its next program is ready. */
    char *channels;
    Ncs__Interest *interest; /* NULL until it is ready */
    bool inherited;          /* those two are an earlier program's */
    bool changed;            /* since its row was written */

    /* Its last program. */
    identity identity;
    char *name, *host;
    char *asked; /* the channels that it was opened on */
    uint32_t pid;
    key_text key;
    bool released;        /* another key may take the durable name */
    bool wants_suppliers; /* it has asked for notices of them */
    bool listening;       /* it is ready, and connected or within the grace period */

    /* These are as in a member. */
    connection *connection;
    uint32_t handle;
    uint64_t session, attempt, awaited;
    timer lapse;
    probe probe;
} pattern;

#define PATTERN_EACH(each, all) LIST_EACH (each, &(all)->patterns, pattern, in_directory)

void patterns_init(directory *all);

/* Leaves what is stored. */
void patterns_free(directory *all);

/* Makes one that is away and has no program. `durable` is empty for none. */
ncs_status pattern_new(directory *all, const char *durable, pattern **made);

/* Gives it to a program that was opened on `asked`. */
ncs_status pattern_set_program(pattern *self, const member_facts *facts, const char *asked);

/* Has it want that interest, on the channels that its program asked for. */
ncs_status pattern_set_interest(pattern *self, const Ncs__Interest *sent);

/* Has a durable one stored, and holds back what is sent to it until then. */
void pattern_store(pattern *self);

/* Frees it, and erases its row. Its places stay. */
void pattern_remove(pattern *self);

void pattern_connect(pattern *self, connection *client, uint32_t handle);
void pattern_go_away(pattern *self);

/* Sends a response or a notice about it, unless it is away. */
void pattern_respond(const pattern *self, Ncs__Response *response);

/* Sends its client away for good, telling it `reason` now or when it returns. */
void pattern_shut_out(pattern *self, const char *reason);

/* Whether the client has one of `rights` on all that the pattern could match. */
ncs_status pattern_check_right(const pattern *self, const connection *client, right rights);

ncs_status patterns_restore(directory *all, const storage_row *row);

/* Those that the client may see. NULL when out of memory. */
json_t *patterns_report(const directory *all, const connection *client);

#endif
