/* A scene is where most tests of a channel's settings begin: the channel "fridge", with a supplier
 * and a ready consumer of samples named "gui".
 *
 * Both belong to one client, and so share a connection. Whatever the service sent the consumer
 * before it answered a call of that client is therefore in the client when the call returns. */
#ifndef TESTS_SYSTEM_SCENE_H
#define TESTS_SYSTEM_SCENE_H

#include "tests/system/harness.h"

#define MILLISECOND_NS INT64_C(1000000)
#define HOUR_NS (3600000 * MILLISECOND_NS)

typedef struct scene {
    site *site;
    ncs_client *client;
    ncs_supplier *supplier;
    ncs_consumer *consumer;
    recorder *seen; /* the consumer's, with the client's log */
    recorder *told; /* the supplier's */
} scene;

/* Starts the site too. `yaml` holds the channel's settings. */
scene scene_start(site *s, const char *yaml);

/* The same with the limit, discard policy and prefetch of `own`. */
scene scene_start_with(site *s, const char *yaml, ncs_consumer_options own);

/* The consumer's part of the channel's info. */
json_t *scene_info(const scene *c);

/* Sends sample 1, and returns once its handler is stuck. recorder_release ends that. */
void scene_stall(const scene *c);

/* Resumes the consumer, and drains it. */
void scene_resume(const scene *c);

/* Rewrites the channel's settings, and returns once the service has taken them. */
void scene_reload(const scene *c, const char *yaml);

/* Restarts the service, and waits for the consumer and the supplier to return. */
void scene_restart(const scene *c);

/* Publishes a sample with one value in its header. Any thread may call it. */
ncs_status publish_with(ncs_supplier *supplier, int64_t number, ncs_property header);

/* The same for an integer, and waits until it is accepted. */
void send_with(ncs_supplier *supplier, int64_t number, const char *name, int64_t value);

int64_t utc_ns(void);

/* The numbers of the samples handled, in order, with rising runs shortened: "7 1-3 5". */
const char *handled_numbers(site *s, recorder *r);

#define assert_handled(c, numbers)                                                                 \
    assert_string_equal(handled_numbers((c)->site, (c)->seen), numbers)

/* The loss callback, the consumer's statistics and the channel's info agree on what was handled and
 * lost, and nothing is pending. `losses` is such as "limit 95 purged 2", or "". */
#define assert_lost(c, losses) assert_string_equal(scene_losses(c), losses)

const char *scene_losses(const scene *c);

#endif
