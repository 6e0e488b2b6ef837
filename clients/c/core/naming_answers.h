/* Merging the answers of several naming daemons into one. They share no state, so one may know less
 * than another, or something older. */
#ifndef CLIENT_CORE_NAMING_ANSWERS_H
#define CLIENT_CORE_NAMING_ANSWERS_H

#include "clients/c/core/client.h"

/* False if it is a failure, or a list that lacks a service. */
bool naming_answer_satisfies(const Ncs__Response *answer);

/* Takes over `answers`, which has one or NULL for each of the client's daemons, and gives one
 * response with its status, or NULL if there was none. `channel` is what was to be resolved, or
 * NULL for another request. */
ncs_status naming_answers_combine(const ncs_client *client, const char *channel,
                                  Ncs__Response **answers, Ncs__Response **combined);

#endif
