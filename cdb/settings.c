/* The tables of a channel's settings, which drive the loader, the importer and the JSON form. A new
 * setting needs a member in settings.h and a row here. */
#include "cdb/settings.h"

#include "base/clock.h"
#include "base/macros.h"

static const setting_choice booleans[] = {
    {"true", true}, {"false", false}, {"yes", true}, {"no", false}, {"on", true},
    {"off", false}, {"1", true},      {"0", false},  {0},
};

const setting_choice *const setting_booleans = booleans;

static const setting_choice order_policies[] = {
    {"AnyOrder", POLICY_ANY},
    {"FifoOrder", POLICY_FIFO},
    {"PriorityOrder", POLICY_PRIORITY},
    {"DeadlineOrder", POLICY_DEADLINE},
    {0},
};

static const setting_choice discard_policies[] = {
    {"AnyOrder", POLICY_ANY},           {"FifoOrder", POLICY_FIFO},
    {"LifoOrder", POLICY_LIFO},         {"PriorityOrder", POLICY_PRIORITY},
    {"DeadlineOrder", POLICY_DEADLINE}, {0},
};

static const setting_choice reliabilities[] = {
    {"BestEffort", RELIABILITY_BEST_EFFORT},
    {"Persistent", RELIABILITY_PERSISTENT},
    {0},
};

#define AT(member) offsetof(settings, member)
#define COUNT .least = 0, .most = INT32_MAX

const setting channel_keys[] = {
    {"MaxConsumers", SETTING_INTEGER, AT(max_consumers), COUNT},
    {"MaxSuppliers", SETTING_INTEGER, AT(max_suppliers), COUNT},
    {"MaxQueueLength", SETTING_INTEGER, AT(max_queue_length), COUNT},
    {"RejectNewEvents", SETTING_BOOLEAN, AT(reject_new_events), .choices = booleans},
    {"MaxEventsPerConsumer", SETTING_INTEGER, AT(max_events_per_consumer), COUNT},
    {"OrderPolicy", SETTING_CHOICE, AT(order_policy), .choices = order_policies},
    {"DiscardPolicy", SETTING_CHOICE, AT(discard_policy), .choices = discard_policies},
    {"Priority", SETTING_INTEGER, AT(priority), .least = -32767, .most = 32767},
    {"Timeout", SETTING_DURATION, AT(timeout), .bare_unit = 0},
    {"StartTimeSupported", SETTING_BOOLEAN, AT(start_time_supported), .choices = booleans},
    {"StopTimeSupported", SETTING_BOOLEAN, AT(stop_time_supported), .choices = booleans},
    {"MaximumBatchSize", SETTING_INTEGER, AT(maximum_batch_size), COUNT},
    {"PacingInterval", SETTING_DURATION, AT(pacing_interval), .bare_unit = 0},
    {"ConnectionReliability", SETTING_CHOICE, AT(connection_reliability), .choices = reliabilities},
    {"EventReliability", SETTING_CHOICE, AT(event_reliability), .choices = reliabilities},
    {"Retention", SETTING_DURATION, AT(retention), .bare_unit = 0},
    {"RetentionBytes", SETTING_SIZE, AT(retention_bytes), .least = 64 * KIB},
    {"KeepLast", SETTING_BOOLEAN, AT(keep_last), .choices = booleans},
    {"MaxProcessTime", SETTING_DURATION, AT(max_process_time), .bare_unit = SECOND},
    {"IntegrationLogs", SETTING_BOOLEAN, AT(integration_logs), .choices = booleans},
    {"ExpectedInterval", SETTING_DURATION, AT(expected_interval), .bare_unit = 0},
    {.name = "Events", .kind = SETTING_EVENTS},
    {.name = "Groups", .kind = SETTING_GROUPS},
    {0},
};

const setting event_keys[] = {
    {"MaxProcessTime", SETTING_DURATION, offsetof(event_settings, max_process_time),
     .bare_unit = SECOND},
    {"ExpectedInterval", SETTING_DURATION, offsetof(event_settings, expected_interval),
     .bare_unit = 0},
    {0},
};

/* The keys of an entry under Groups. */
const setting group_keys[] = {
    {"Lax", SETTING_BOOLEAN, offsetof(group_settings, lax), .choices = booleans},
    {"MaxDeliveries", SETTING_INTEGER, offsetof(group_settings, max_deliveries), COUNT},
    {0},
};

_Static_assert(COUNT_OF(channel_keys) <= SETTINGS_MAX_KEYS, "raise SETTINGS_MAX_KEYS");
_Static_assert(sizeof(policy) == sizeof(int) && sizeof(reliability) == sizeof(int),
               "choices are stored as int");

const settings settings_default = {.reject_new_events = true, .max_process_time = 2 * SECOND};
const group_settings group_settings_default = {.max_deliveries = 5};

static json_t *keys_to_json(const setting *keys, const void *values);

/* Takes both `object` and `value`, either of which may be NULL, and gives NULL on any failure. */
static json_t *with(json_t *object, const char *name, json_t *value) {
    if (!json_object_set_new(object, name, value)) return object;
    json_decref(object);
    return NULL;
}

static json_t *events_to_json(const settings *values) {
    json_t *object = json_object();
    for (size_t i = 0; i < values->event_count; i++)
        object = with(object, values->events[i].type, keys_to_json(event_keys, &values->events[i]));
    return object;
}

static json_t *groups_to_json(const settings *values) {
    json_t *object = json_object();
    for (size_t i = 0; i < values->group_count; i++)
        object = with(object, values->groups[i].name, keys_to_json(group_keys, &values->groups[i]));
    return object;
}

static json_t *value_to_json(const setting *key, const void *values) {
    switch (key->kind) {
    case SETTING_INTEGER:
    case SETTING_SIZE:
        return json_integer(setting_get(key, values));
    case SETTING_DURATION:
        return json_real((double)setting_get(key, values) / (double)SECOND);
    case SETTING_BOOLEAN:
        return json_boolean(setting_get(key, values));
    case SETTING_CHOICE:
        for (const setting_choice *option = key->choices; option->name; option++) {
            if (option->value == setting_get(key, values)) return json_string(option->name);
        }
        break;
    case SETTING_EVENTS:
        return events_to_json(values);
    case SETTING_GROUPS:
        return groups_to_json(values);
    }
    return json_null();
}

static json_t *keys_to_json(const setting *keys, const void *values) {
    json_t *object = json_object();
    for (const setting *key = keys; key->name; key++)
        object = with(object, key->name, value_to_json(key, values));
    return object;
}

json_t *settings_to_json(const settings *values) {
    return keys_to_json(channel_keys, values);
}
