/* The table of settings, and the reading of one value. */
#include "cdb/setting.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/units.h"
#include "cdb/word.h"

static const choice booleans[] = {
    {"true", true}, {"false", false}, {"yes", true}, {"no", false}, {"on", true},
    {"off", false}, {"1", true},      {"0", false},  {0},
};

static const choice order_policies[] = {
    {"AnyOrder", POLICY_ANY},
    {"FifoOrder", POLICY_FIFO},
    {"PriorityOrder", POLICY_PRIORITY},
    {"DeadlineOrder", POLICY_DEADLINE},
    {0},
};

static const choice discard_policies[] = {
    {"AnyOrder", POLICY_ANY},           {"FifoOrder", POLICY_FIFO},
    {"LifoOrder", POLICY_LIFO},         {"PriorityOrder", POLICY_PRIORITY},
    {"DeadlineOrder", POLICY_DEADLINE}, {0},
};

static const choice reliabilities[] = {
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
    {"KeepLast", SETTING_BOOLEAN, AT(keep_last), .choices = booleans},
    {"MaxProcessTime", SETTING_DURATION, AT(max_process_time), .bare_unit = SECOND},
    {"IntegrationLogs", SETTING_BOOLEAN, AT(integration_logs), .choices = booleans},
    {.name = "Events", .kind = SETTING_EVENTS},
    {.name = "Groups", .kind = SETTING_GROUPS},
    {0},
};

const setting event_keys[] = {
    {"MaxProcessTime", SETTING_DURATION, offsetof(event_settings, max_process_time),
     .bare_unit = SECOND},
    {0},
};

/* These stand or fall with Groups as a whole. */
const setting group_keys[] = {
    {"Lax", SETTING_BOOLEAN, offsetof(group_settings, lax), .choices = booleans},
    {"MaxDeliveries", SETTING_INTEGER, offsetof(group_settings, max_deliveries), COUNT},
    {0},
};

_Static_assert(COUNT_OF(channel_keys) <= MAX_KEYS, "raise MAX_KEYS");
_Static_assert(sizeof(policy) == sizeof(int) && sizeof(reliability) == sizeof(int),
               "choices are stored as int");

const settings settings_default = {.reject_new_events = true, .max_process_time = 2 * SECOND};
const group_settings group_settings_default = {.max_deliveries = 5};

bool setting_is_section(const setting *key) {
    return key->kind == SETTING_EVENTS || key->kind == SETTING_GROUPS;
}

static ncs_status parse_integer(const setting *key, const char *text, int64_t *value) {
    char *end = NULL;
    *value = strtoll(text, &end, 10); /* an overflow saturates, and so is out of range */
    if (end != text && !*end && *value >= key->least && *value <= key->most) return NCS_OK;
    return fail(NCS_INVALID, "\"%.80s\" is not a whole number from %" PRId64 " to %" PRId64, text,
                key->least, key->most);
}

static ncs_status parse_choice(const setting *key, const char *text, int64_t *value) {
    size_t index = 0;
    ncs_status status = WORD_FIND("value", text, key->choices, &index);
    /* Ignoring dashes must not turn -1 into true, and the nearest spelling of "2" helps nobody. */
    if (key->kind == SETTING_BOOLEAN && (status || strpbrk(text, "-_")))
        return fail(NCS_INVALID, "\"%.80s\" is neither true nor false", text);
    if (!status) *value = key->choices[index].value;
    return status;
}

ncs_status setting_parse(const setting *key, const char *text, void *values) {
    int64_t value = 0;
    ncs_status status = key->choices ? parse_choice(key, text, &value)
                        : key->kind == SETTING_DURATION
                            ? parse_duration(text, key->bare_unit, &value)
                            : parse_integer(key, text, &value);
    if (status) return status;
    void *member = (char *)values + key->offset;
    if (key->kind == SETTING_BOOLEAN)
        *(bool *)member = value;
    else if (key->kind == SETTING_CHOICE)
        *(int *)member = (int)value;
    else
        *(int64_t *)member = value;
    return NCS_OK;
}

int64_t setting_get(const setting *key, const void *values) {
    const void *member = (const char *)values + key->offset;
    if (key->kind == SETTING_BOOLEAN) return *(const bool *)member;
    return key->kind == SETTING_CHOICE ? *(const int *)member : *(const int64_t *)member;
}
