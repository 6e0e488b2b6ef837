/* Reads an event's name, header and filterable data straight from an encoded ncs.Envelope. */
#include "ncservice/filter/envelope.h"

/* The numbers of schemas/wire.proto. */
enum { ENVELOPE_NAME = 1, ENVELOPE_HEADER, ENVELOPE_DATA };
enum { PROPERTY_NAME = 1, PROPERTY_BOOLEAN, PROPERTY_INTEGER, PROPERTY_REAL, PROPERTY_TEXT };

static bool is_field(const field_record *record, uint32_t number, record_kind kind) {
    return record->number == number && record->kind == kind;
}

bool filter_read_event_name(const filter_event *event, filter_value *name, body_work *work) {
    *name = value_string("", 0);
    if (!event->envelope_size) return true;
    for (const uint8_t *at = event->envelope, *end = at + event->envelope_size; at < end;) {
        field_record record;
        if (!body_read_record(work, &at, end, &record)) return false;
        if (is_field(&record, ENVELOPE_NAME, RECORD_BYTES))
            *name = value_string(record.data, record.bits);
    }
    return true;
}

static bool decode_value(const field_record *record, filter_value *value) {
    body_value bits = {.natural = record->bits};
    if (is_field(record, PROPERTY_BOOLEAN, RECORD_VARINT))
        *value = value_boolean(record->bits != 0);
    else if (is_field(record, PROPERTY_INTEGER, RECORD_VARINT))
        *value = value_integer((int64_t)((record->bits >> 1) ^ -(record->bits & 1)));
    else if (is_field(record, PROPERTY_REAL, RECORD_FIXED64))
        *value = value_real(bits.real);
    else if (is_field(record, PROPERTY_TEXT, RECORD_BYTES))
        *value = value_string(record->data, record->bits);
    else
        return false;
    return true;
}

/* A property with a kind of value that only a later release knows is missing, as it is to a
 * consumer. `value` is left alone unless it is found. */
static body_result match_property(const field_record *property, const filter_value *name,
                                  filter_value *value, body_work *work) {
    filter_value held = {0};
    bool named = name->size == 0, valued = false;
    for (const uint8_t *at = property->data, *end = at + property->bits; at < end;) {
        field_record record;
        if (!body_read_record(work, &at, end, &record)) return BODY_MALFORMED;
        if (!is_field(&record, PROPERTY_NAME, RECORD_BYTES)) {
            valued |= decode_value(&record, &held);
        } else if (record.bits == name->size) {
            body_work_add(work, name->size / BODY_BYTES_PER_STEP);
            named = memcmp(record.data, name->text, name->size) == 0;
        } else {
            named = false;
        }
    }
    if (!named || !valued) return BODY_MISSING;
    *value = held;
    return BODY_FOUND;
}

body_result filter_read_property(const filter_event *event, unsigned parts,
                                 const filter_value *name, filter_value *value, body_work *work) {
    body_result found = BODY_MISSING;
    if (name->kind != VALUE_STRING) return found;
    for (const uint8_t *at = event->envelope, *end = at + event->envelope_size; at < end;) {
        field_record record;
        if (!body_read_record(work, &at, end, &record)) return BODY_MALFORMED;
        unsigned part = is_field(&record, ENVELOPE_HEADER, RECORD_BYTES) ? IN_HEADER
                        : is_field(&record, ENVELOPE_DATA, RECORD_BYTES) ? IN_DATA
                                                                         : 0;
        if (!(part & parts)) continue;
        body_result result = match_property(&record, name, value, work);
        if (result == BODY_MISSING) continue;
        if (result == BODY_MALFORMED || part == IN_HEADER) return result;
        found = BODY_FOUND;
        parts &= IN_HEADER; /* which may still come, and would win */
    }
    return found;
}
