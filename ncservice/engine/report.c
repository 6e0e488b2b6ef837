/* Channels as JSON. jansson's setters take a NULL object or value as a failure, and free the rest.
 */
#include "ncservice/engine/report.h"

#include "base/units.h"
#include "ncservice/engine/consumer.h"
#include "ncservice/engine/known_types.h"
#include "ncservice/engine/supplier.h"

/* Both take over their arguments, and give NULL if either is. */

static json_t *append(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0) return array;
    json_decref(array);
    return NULL;
}

static json_t *merge(json_t *object, json_t *more) {
    if (json_object_update_new(object, more) == 0) return object;
    json_decref(object);
    return NULL;
}

static json_t *report_member(const member *subject) {
    return json_pack("{ss ss sI sb}", "name", subject->name, "host", subject->host, "pid",
                     (json_int_t)subject->pid, "connected", subject->connection != NULL);
}

static json_t *report_supplier(const supplier *subject) {
    return merge(report_member(&subject->member),
                 json_pack("{sI ss?}", "published", (json_int_t)subject->published, "waiting",
                           subject->waiting));
}

static json_t *report_consumer(const consumer *subject) {
    const queue *own = &subject->queue;
    json_t *subscriptions = json_array();
    for (size_t i = 0; i < own->interest.count; i++) {
        const subscription *each = &own->interest.subscriptions[i];
        subscriptions =
            append(subscriptions, json_pack("{ss ss}", "domain", each->domain, "type", each->type));
    }
    return merge(report_member(&subject->member),
                 json_pack("{sb sb sI sI sI sI so}", "ready", own->ready, "suspended",
                           subject->suspended, "delivered", (json_int_t)own->delivered, "pending",
                           (json_int_t)own->pending, "discarded", (json_int_t)own->discarded,
                           "slow_handlers", (json_int_t)subject->slow_handlers, "subscriptions",
                           subscriptions));
}

static json_t *report_summary(const channel *subject) {
    const consumer *slowest = channel_slowest(subject);
    return json_pack("{ss ss ss sI sI}", "channel", subject->name, "service",
                     subject->engine->options.name, "created", format_time(subject->created).text,
                     "accepted", (json_int_t)subject->accepted, "pending",
                     (json_int_t)(slowest ? slowest->queue.pending : 0));
}

json_t *report_channels(const engine *owner) {
    json_t *all = json_array();
    TABLE_EACH (each, &owner->channels, const channel, in_table) {
        json_t *counts = json_pack("{sI sI}", "suppliers", (json_int_t)each->counts[ROLE_SUPPLIER],
                                   "consumers", (json_int_t)each->counts[ROLE_CONSUMER]);
        all = append(all, merge(report_summary(each), counts));
    }
    return all;
}

json_t *report_channel(const channel *subject) {
    json_t *types = json_array(), *suppliers = json_array(), *consumers = json_array();
    TABLE_EACH (each, &subject->types, const known_type, in_table)
        types = append(types, json_string(each->name));
    LIST_EACH (each, &subject->roles[ROLE_SUPPLIER], supplier, member.in_channel)
        suppliers = append(suppliers, report_supplier(each));
    LIST_EACH (each, &subject->roles[ROLE_CONSUMER], consumer, member.in_channel)
        consumers = append(consumers, report_consumer(each));
    return merge(report_summary(subject),
                 json_pack("{sI so so so}", "memory", (json_int_t)subject->bytes, "types", types,
                           "suppliers", suppliers, "consumers", consumers));
}
