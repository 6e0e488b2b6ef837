/* What a client that reads the site again and again knows of its daemons: where each service is,
 * and who answers. A question stays open from one round to the next, so a daemon that freezes holds
 * up one round by SURVEY_WAIT, and no later one. Services are remembered while naming is down.
 *
 * One thread at a time may use a survey. */
#ifndef CLIENT_SURVEY_H
#define CLIENT_SURVEY_H

#include "clients/c/core/naming_query.h"

#define SURVEY_WAIT (800 * MILLISECOND)

typedef struct survey_question {
    int64_t due;     /* when a round stops waiting for the answer */
    failure outcome; /* of the last one that ended or became overdue */
} survey_question;

typedef struct surveyed_service {
    list in_survey;
    ncs_client *client;
    Ncs__Registration *registration; /* a copy of the last that naming gave */
    bool registered;                 /* naming listed it in this round */
    call ping;
    survey_question question;
    failure silence; /* why it gave no answer in this round, or NCS_OK */
} surveyed_service;

typedef struct survey {
    ncs_client *client;
    list services; /* only survey_round changes the list */
    naming_query query;
    survey_question question;
    Ncs__Response *answer; /* from naming, and not yet taken */
} survey;

/* NULL when out of memory. Free it before closing the client, and without the lock. */
survey *survey_new(ncs_client *client);
void survey_free(survey *self);

/* Asks naming for the services, and pings each. With the lock held.
 *
 * `naming` receives how naming answered, and `*listed` its list, which the caller frees, or NULL.
 * The call itself fails only if it is interrupted, the client is closed, or memory runs out. */
ncs_status survey_round(survey *self, failure *naming, Ncs__Response **listed);

/* NULL if it knows no service of that name. */
surveyed_service *survey_find(const survey *self, const char *name);

#endif
