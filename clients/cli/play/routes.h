/* Where the topics of a recording are played, and as which types. */
#ifndef CLI_PLAY_ROUTES_H
#define CLI_PLAY_ROUTES_H

#include "base/flags.h"
#include "base/name.h"
#include "clients/cli/mcap/reader.h"

/* What becomes of the messages of one MCAP channel. */
typedef struct route {
    struct route *next;
    char channel[NAME_MAX_CHANNEL + 1];
    ncs_type *type;    /* NULL if the topic was not chosen */
    ncs_status said;   /* the last refusal that the user was told of */
    struct sink *sink; /* the publisher's; NULL at first */
} route;

/* Start from {0}, and fill the lists from the command line. */
typedef struct routes {
    flag_list chosen, excluded; /* names and patterns, with commas between them */
    flag_list renames;          /* OLD=NEW */
    route *first;
} routes;

/* NCS_INVALID for a flag that is malformed or matches no topic. A slip in one would otherwise send
 * events to channels that the user meant to spare. */
ncs_status routes_check(const routes *self, mcap_reader *reader);

bool routes_take_topic(const routes *self, const char *topic);

/* The channel's route, which lasts as long as `self`. On the first call for a channel, it says so
 * if the topic's name had to change, or if the schema cannot be used. */
ncs_status routes_find(routes *self, mcap_channel *channel, route **found);

void routes_free(routes *self);

#endif
