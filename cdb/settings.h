/* One channel's quality-of-service settings. Durations are nanoseconds, and a limit of 0 is none.
 * ncservice/engine/backlog/policy.h lists the steps to add an order or discard policy. */
#ifndef CDB_SETTINGS_H
#define CDB_SETTINGS_H

#include <jansson.h>

#include "cdb/setting.h"

typedef enum policy {
    POLICY_ANY,
    POLICY_FIFO,
    POLICY_LIFO,
    POLICY_PRIORITY,
    POLICY_DEADLINE,
} policy;

typedef enum reliability {
    RELIABILITY_BEST_EFFORT,
    RELIABILITY_PERSISTENT,
} reliability;

/* An entry under `Events`. */
typedef struct event_settings {
    char *type; /* a short or a full type name */
    int64_t max_process_time;
    int64_t expected_interval;
} event_settings;

/* An entry under `Groups`. */
typedef struct group_settings {
    char *name;
    bool lax;
    int64_t max_deliveries;
} group_settings;

typedef struct settings {
    int64_t max_consumers;
    int64_t max_suppliers;
    int64_t max_queue_length;
    bool reject_new_events;
    int64_t max_events_per_consumer;
    policy order_policy;
    policy discard_policy;
    int64_t priority;
    int64_t timeout;
    bool start_time_supported;
    bool stop_time_supported;
    int64_t maximum_batch_size;
    int64_t pacing_interval;
    reliability connection_reliability;
    reliability event_reliability;
    int64_t retention;
    int64_t retention_bytes;
    bool keep_last;
    int64_t max_process_time;
    bool integration_logs;
    int64_t expected_interval;
    event_settings *events;
    size_t event_count;
    group_settings *groups;
    size_t group_count;
} settings;

enum { SETTINGS_MAX_KEYS = 32 };

/* The keys of `settings`, `event_settings` and `group_settings`, each ended by a NULL name. */
extern const setting channel_keys[];
extern const setting event_keys[];
extern const setting group_keys[];

extern const setting_choice *const setting_booleans;

extern const group_settings group_settings_default;

/* What a channel with no file gets. */
extern const settings settings_default;

/* Every key with its effective value, durations in seconds; NULL when out of memory. */
json_t *settings_to_json(const settings *values);

#endif
