/* Reading an event's quality of service straight from the bytes of its header. */
#include "ncservice/engine/backlog/event_qos.h"

#include <ncs/header.h>
#include <string.h>

#include "base/clock.h"
#include "schemas/record.h"

/* Field numbers in wire.proto. */
enum { ENVELOPE_HEADER = 2, PROPERTY_NAME = 1, PROPERTY_INTEGER = 3 };

typedef struct property {
    field_record name;
    int64_t value;
} property;

/* False unless it holds an integer. */
static bool read_property(const field_record *encoded, property *out) {
    const uint8_t *at = encoded->data, *end = at + encoded->bits;
    bool is_integer = false;
    *out = (property){0};
    for (field_record field; record_read(&at, end, &field);) {
        if (field.number == PROPERTY_NAME && field.kind == RECORD_BYTES) out->name = field;
        if (field.number != PROPERTY_INTEGER || field.kind != RECORD_VARINT) continue;
        out->value = (int64_t)((field.bits >> 1) ^ -(field.bits & 1));
        is_integer = true;
    }
    return is_integer;
}

static bool is_named(const property *one, const char *name) {
    return one->name.bits == strlen(name) && memcmp(one->name.data, name, strlen(name)) == 0;
}

/* A time already past becomes the moment of acceptance. */
static int64_t on_steady_clock(int64_t utc, moment accepted) {
    return clock_after(accepted.steady, utc > accepted.utc ? utc - MAX(accepted.utc, 0) : 0);
}

event_qos event_qos_read(const event_record *event, qos_defaults defaults, moment accepted,
                         bool may_delay) {
    event_qos out = {.deadline = NEVER, .priority = defaults.priority};
    int64_t timeout = defaults.timeout;
    const uint8_t *at = event->envelope;
    for (field_record field; event->envelope_size && record_read(&at, event->body, &field);) {
        property each;
        if (field.number != ENVELOPE_HEADER || field.kind != RECORD_BYTES ||
            !read_property(&field, &each))
            continue;
        if (is_named(&each, NCS_HEADER_PRIORITY))
            out.priority = (int32_t)MAX(-MAX_PRIORITY, MIN(each.value, MAX_PRIORITY));
        else if (is_named(&each, NCS_HEADER_TIMEOUT))
            timeout = each.value;
        else if (is_named(&each, NCS_HEADER_START_TIME) && may_delay && each.value > accepted.utc)
            out.start = on_steady_clock(each.value, accepted);
        else if (is_named(&each, NCS_HEADER_STOP_TIME))
            out.deadline = on_steady_clock(each.value, accepted);
    }
    if (timeout > 0) out.deadline = MIN(out.deadline, clock_after(accepted.steady, timeout));
    return out;
}
