/* What the tests of persistent channels share. Their channel is "fridge". */
#ifndef TESTS_SYSTEM_PERSISTENCE_H
#define TESTS_SYSTEM_PERSISTENCE_H

#include "tests/system/harness.h"

#define PERSISTENT_EVENTS "EventReliability: Persistent\n"
#define PERSISTENT_CONNECTIONS "ConnectionReliability: Persistent\n"

/* Configures the channel, starts the site, and gives a client. */
ncs_client *fridge_start(site *s, const char *yaml);

/* Opens a durable consumer that reports to the recorder, and does no more. */
ncs_status fridge_claim(ncs_client *client, const char *durable, recorder *r,
                        ncs_consumer **consumer);

/* A ready durable consumer that records samples. */
ncs_consumer *fridge_resume(ncs_client *client, const char *durable, recorder *r);

/* Gives the name a place, from which it is owed every sample, and leaves it away. */
void fridge_enrol(site *s, ncs_client *client, const char *durable);

/* What the name is owed, handled by a consumer of a new client that is then closed. */
recorder *fridge_collect(site *s, const char *durable);

/* One count from a consumer's part of the channel's info. */
int64_t fridge_count(site *s, const char *consumer, const char *key);

size_t count_redelivered(recorder *r);

/* The default service's store.db, named from the site's folder. */
#define STORE_FILE "data/default/store.db"

/* Runs a script in the site's folder. It must succeed. */
void site_shell(site *s, const char *script);

/* Puts a copy of one folder in the place of another. Both are named from the site's folder. */
void copy_folder(site *s, const char *from, const char *to);

/* The number in an environment variable, if that is set. */
unsigned number_from_environment(const char *name, unsigned otherwise);

/* The next of a repeatable series of numbers below `limit`. */
unsigned draw_below(uint64_t *state, unsigned limit);

#endif
