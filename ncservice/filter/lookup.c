/* Reads the value that a filter's path, such as $a.b, names in one event. */
#include "ncservice/filter/lookup.h"

#include "ncservice/filter/envelope.h"
#include "ncservice/filter/length.h"

/* From 1582-10-15 to 1970-01-01, in the 100 ns that CORBA counts. */
#define TICKS_BEFORE_1970 INT64_C(122192928000000000)

enum { STEPS_FOR_A_PATH = 2 };

/* For the rarer cases, whose stack frames would otherwise slow the usual one. */
#define NOT_INLINED __attribute__((noinline))

static bool fail_in_body(const filter_evaluation *self, const filter_node *path, body_result result,
                         const filter_step *step) {
    evaluation_fail(self, result == BODY_MISSING ? FAULT_ABSENT : FAULT_BAD_BODY, path, 0, 0);
    self->fault->step = step;
    return false;
}

/* Passes over the records of the usual form, which have a tag of one byte and a length of one byte
 * if any. Stops at the wanted tag and at all else, the malformed included. */
static inline const uint8_t *skip_usual_records(const uint8_t *at, const uint8_t *end,
                                                uint32_t wanted, uint64_t *passed) {
    size_t left = (size_t)(end - at);
    for (size_t size = 0; left > 1; at += size, left -= size, ++*passed) {
        unsigned tag = at[0], kind = tag & 7;
        if (tag == wanted || tag < 8 || tag >= 0x80) break;
        if (kind == RECORD_VARINT) {
            for (size = 2; at[size - 1] >= 0x80; size++)
                if (size == left || size > 10) return at;
            continue;
        }
        if (kind == RECORD_FIXED64)
            size = 9;
        else if (kind == RECORD_BYTES && at[1] < 0x80)
            size = 2 + (size_t)at[1];
        else if (kind == RECORD_FIXED32)
            size = 5;
        else
            break;
        if (size > left) break;
    }
    return at;
}

/* What body_get gives, in about half the time, as it decodes none of the other fields. Most filters
 * spend their time here. The last value wins, so the whole body has to be passed over. */
static bool read_top_field(const filter_evaluation *self, const filter_node *path,
                           const filter_route *route, filter_value *value) {
    const model_field *field = route->field;
    const uint8_t *at = self->event->body_size ? self->event->body : (const uint8_t *)"";
    const uint8_t *end = at + self->event->body_size, *data = at;
    uint32_t tag = field->number << 3 | field->kind;
    uint64_t bits = 0, passed = 0;
    bool found = !field->presence;
    bool sound = true;
    while (sound && (at = skip_usual_records(at, end, tag, &passed)) < end) {
        field_record record;
        sound = body_read_record(self->work, &at, end, &record);
        if (!sound || !model_field_takes(field, &record)) continue;
        bits = record.bits;
        data = record.data;
        found = true;
    }
    self->work->steps += passed;
    if (!sound) return fail_in_body(self, path, BODY_MALFORMED, NULL);
    if (!found) return fail_in_body(self, path, BODY_MISSING, route->hops->step);
    body_value held = body_decode(field, bits, data);
    *value = value_of_field(field, &held);
    return true;
}

static body_result read_element(const body_view *view, const route_hop *hop, body_value *element) {
    body_list list;
    body_list_open(&list, view, hop->field);
    body_result result = body_list_next(&list, element);
    for (uint64_t left = hop->key.natural; left > 0 && !result; left--)
        result = body_list_next(&list, element);
    return result;
}

/* Moves the view if the hop leads to a message, and otherwise reads the value. */
static body_result make_hop(body_view *view, const route_hop *hop, filter_value *value) {
    const model_field *field = hop->field;
    if (hop->kind == HOP_ENTRY) return body_enter_entry(view, field, &hop->key);
    if (hop->kind == HOP_FIELD && field->message) return body_enter(view, field);
    body_value held = {0};
    body_result result =
        hop->kind == HOP_FIELD ? body_get(view, field, &held) : read_element(view, hop, &held);
    if (result) return result;
    if (field->message) return body_enter_element(view, field, &held);
    *value = value_of_field(field, &held);
    return BODY_FOUND;
}

static bool fail_in_envelope(const filter_evaluation *self, const filter_node *path) {
    return evaluation_fail(self, FAULT_BAD_ENVELOPE, path, 0, 0);
}

/* The route but for its property. Leaves the view at the last message entered. */
static bool follow(const filter_evaluation *self, const filter_node *path,
                   const filter_route *route, body_view *view, filter_value *value) {
    const filter_event *event = self->event;
    body_open(view, self->bound->root, event->body, event->body_size);
    view->work = self->work;
    for (size_t i = 0; i < route->hop_count; i++) {
        body_result result = make_hop(view, &route->hops[i], value);
        if (result) return fail_in_body(self, path, result, route->hops[i].step);
        self->work->steps += STEPS_FOR_A_PATH;
        if (!evaluation_may_go_on(self, path)) return false;
    }
    switch (route->end) {
    case END_NOWHERE:
        return evaluation_fail(self, FAULT_NOWHERE, path, 0, 0);
    case END_CONSTANT:
        *value = route->constant;
        return true;
    case END_LENGTH:
        *value = value_natural(0);
        return filter_count(view, route->field, &value->magnitude) ||
               (evaluation_may_go_on(self, path) && fail_in_body(self, path, BODY_MALFORMED, NULL));
    case END_EVENT_NAME:
        return filter_read_event_name(event, value, self->work) || fail_in_envelope(self, path);
    case END_CLOCK:
        *value = value_integer(TICKS_BEFORE_1970 + event->now / 100 - (event->now % 100 < 0));
        return true;
    default: /* the last hop has read it */
        return true;
    }
}

NOT_INLINED static bool read_far_value(const filter_evaluation *self, const filter_node *path,
                                       const filter_route *route, filter_value *value) {
    body_view view;
    return follow(self, path, route, &view, value);
}

/* BODY_MISSING lets the rest of the route decide. BODY_MALFORMED stands for any fault. */
static body_result read_property(const filter_evaluation *self, const filter_node *path,
                                 const filter_route *route, filter_value *value) {
    if (!self->event->envelope_size || !route->parts) return BODY_MISSING;
    body_result result = filter_read_property(self->event, route->parts, &route->property->argument,
                                              value, self->work);
    if (result == BODY_MALFORMED) fail_in_envelope(self, path);
    if (result || !route->property->next) return result;
    evaluation_fail(self, FAULT_PAST_PROPERTY, path, value->kind, 0);
    return BODY_MALFORMED;
}

bool evaluation_look_up(const filter_evaluation *self, const filter_node *path,
                        filter_value *value) {
    const filter_route *route = &self->bound->routes[path->number];
    self->work->steps += STEPS_FOR_A_PATH;
    body_result result = read_property(self, path, route, value);
    if (result != BODY_MISSING) return result == BODY_FOUND;
    if (route->end == END_TOP_FIELD) return read_top_field(self, path, route, value);
    return read_far_value(self, path, route, value);
}

/* The kinds are checked first, so that a mismatch fails whether or not the list is empty. */
static bool open_members(const filter_evaluation *self, const filter_node *path,
                         const filter_value *wanted, body_view *view, body_list *list) {
    const filter_route *route = &self->bound->routes[path->number];
    filter_value whole = {0};
    self->work->steps += STEPS_FOR_A_PATH;
    if (!evaluation_may_go_on(self, path)) return false;
    body_result result = read_property(self, path, route, &whole);
    if (result == BODY_MALFORMED) return false;
    if (result == BODY_MISSING && !follow(self, path, route, view, &whole)) return false;
    if (result == BODY_FOUND || (whole.kind != VALUE_LIST && whole.kind != VALUE_MAP))
        return evaluation_fail(self, FAULT_NOT_LIST, path, whole.kind, 0);
    const model_field *field = route->field;
    filter_value sample = value_like_field(field->map ? &field->message->fields[0] : field);
    if (value_compare(wanted, &sample, NULL) == ORDER_MISMATCH)
        return evaluation_fail(self, FAULT_COMPARISON, path, wanted->kind, sample.kind);
    body_list_open(list, view, field);
    return true;
}

filter_result evaluation_search(const filter_evaluation *self, const filter_node *path,
                                const filter_value *wanted) {
    body_view view;
    body_list list;
    if (!open_members(self, path, wanted, &view, &list)) return FILTER_FAILED;
    filter_value member, sought = value_to_seek(wanted, list.field, self->work);
    body_result result;
    while ((result = filter_next_member(&list, &member)) == BODY_FOUND)
        if (value_compare(&sought, &member, self->work) == ORDER_EQUAL) return FILTER_MATCH;
    if (result == BODY_MISSING) return FILTER_NO_MATCH;
    fail_in_body(self, path, result, NULL);
    return FILTER_FAILED;
}
