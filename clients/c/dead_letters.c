/* The public calls that list, retry and purge a channel's dead letters, a page at a time. */
#include <stdlib.h>

#include "base/name.h"
#include "base/units.h"
#include "clients/c/consumer/event.h"
#include "clients/c/core/admin_request.h"
#include "clients/c/filter_failures.h"
#include "schemas/json_text.h"

static ncs_status prepare(Ncs__Admin *admin, Ncs__Admin__Action action, const char *consumer,
                          const char *filter) {
    ncs__admin__init(admin);
    admin->action = action;
    if (consumer) admin->consumer = WIRE_TEXT(consumer);
    if (filter) admin->filter = WIRE_TEXT(filter);
    ncs_status status = consumer ? name_check_label("consumer name", consumer) : NCS_OK;
    return !status && filter ? ncs_filter_check(filter) : status;
}

static void warn_once(ncs_client *client, const char *channel, dead_filter *filter,
                      const Ncs__Report *page) {
    if (!filter->has_failed)
        filter->has_failed = admin_warn_of_filter(client, "dead letters", channel, page);
}

/* Listing */

static ncs_status put_letters(buffer *out, ncs_event *event, const char *consumer,
                              const Ncs__DeadLetters *letters) {
    const uint8_t *end = letters->batch.data + letters->batch.len;
    const uint8_t *at =
        letters->batch.len > BATCH_HEADER_SIZE ? letters->batch.data + BATCH_HEADER_SIZE : NULL;
    const event_source *from = event->source;
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < letters->n_positions && !status; i++) {
        at = at ? batch_read_record(at, end, &event->record) : NULL;
        if (!at || !from || event->record.offer >= from->route_count ||
            !from->routes[event->record.offer].type)
            return fail(NCS_PROTOCOL, "the service sent a malformed dead letter");
        event->route = &from->routes[event->record.offer];
        event->position = letters->positions[i];
        event->accepted = letters->accepted;
        event->failures = MAX(letters->deliveries, 1U) - 1;
        event->redelivered = letters->deliveries > 1;
        event->envelope = (envelope){0};
        if (out->size > 1) json_put_raw(out, ",");
        status = event_put_json(out, event, NULL);
        json_put_text(out, ",\"consumer\":", consumer);
        json_put_text(out, ",\"reason\":", letters->reason);
        json_put_text(out, ",\"died\":", format_time(letters->died).text);
        json_put_raw(out, "}");
        envelope_free(&event->envelope);
    }
    return status;
}

static ncs_status put_page(buffer *out, const char *channel, const Ncs__DeadPage *page) {
    event_sources sources;
    event_sources_init(&sources);
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < page->n_sources && !status; i++)
        status = event_sources_add(&sources, page->sources[i]);
    for (size_t i = 0; i < page->n_letters && !status; i++) {
        ncs_event event = {.channel = channel,
                           .source = event_sources_find(&sources, page->letters[i]->source)};
        status = put_letters(out, &event, page->consumer, page->letters[i]);
    }
    event_sources_free(&sources);
    return status;
}

ncs_status admin_list_dead(ncs_client *client, const char *channel, const char *consumer,
                           dead_filter *filter, uint64_t *cursor, char **json) {
    Ncs__Admin admin;
    Ncs__Response *answer = NULL;
    ncs_status status =
        prepare(&admin, NCS__ADMIN__ACTION__DEAD_LIST, consumer, filter->expression);
    admin.next_id = *cursor;
    if (!status) status = admin_ask_for_page(client, channel, &admin, &answer);
    if (status) return status;

    warn_once(client, channel, filter, answer->report);
    buffer out = {0};
    json_put_raw(&out, "[");
    if (answer->report->dead) status = put_page(&out, channel, answer->report->dead);
    json_put_raw(&out, "]");
    if (!status) status = buffer_finish(&out, json, NULL);
    if (!status) *cursor = answer->report->next_id;
    buffer_free(&out);
    response_free(answer);
    return status;
}

ncs_status ncs_admin_dead_letters(ncs_client *client, const char *channel, const char *consumer,
                                  const char *filter, uint64_t *cursor, char **json) {
    REQUIRE(client);
    REQUIRE(cursor);
    REQUIRE(json);
    /* Nothing is kept between these calls, so only the first page may warn. */
    dead_filter chosen = {filter, .has_failed = *cursor != 0};
    return admin_list_dead(client, channel, consumer, &chosen, cursor, json);
}

/* Changing */

static ncs_status change_all(ncs_client *client, const char *channel, Ncs__Admin__Action action,
                             const char *consumer, dead_filter *filter, uint64_t *count) {
    if (count) *count = 0;
    REQUIRE(client);
    Ncs__Admin admin;
    ncs_status status = prepare(&admin, action, consumer, filter->expression);
    for (bool more = true; more && !status;) {
        Ncs__Response *answer = NULL;
        status = admin_ask_for_page(client, channel, &admin, &answer);
        if (status) break;
        const Ncs__Report *page = answer->report;
        warn_once(client, channel, filter, page);
        if (count) *count += page->count;
        admin.next_id = page->next_id;
        admin.until_id = page->until_id;
        more = page->next_id;
        response_free(answer);
    }
    return status;
}

ncs_status admin_retry_dead(ncs_client *client, const char *channel, const char *consumer,
                            dead_filter *filter, uint64_t *count) {
    return change_all(client, channel, NCS__ADMIN__ACTION__DEAD_RETRY, consumer, filter, count);
}

ncs_status admin_purge_dead(ncs_client *client, const char *channel, const char *consumer,
                            dead_filter *filter, uint64_t *count) {
    return change_all(client, channel, NCS__ADMIN__ACTION__DEAD_PURGE, consumer, filter, count);
}

ncs_status ncs_admin_retry_dead(ncs_client *client, const char *channel, const char *consumer,
                                const char *filter, uint64_t *count) {
    return admin_retry_dead(client, channel, consumer, &(dead_filter){.expression = filter}, count);
}

ncs_status ncs_admin_purge_dead(ncs_client *client, const char *channel, const char *consumer,
                                const char *filter, uint64_t *count) {
    return admin_purge_dead(client, channel, consumer, &(dead_filter){.expression = filter}, count);
}

ncs_status ncs_admin_set_aside(ncs_client *client, const char *channel, const char *consumer,
                               uint64_t *count) {
    if (!consumer)
        return fail(NCS_INVALID,
                    "name the durable consumer or the group whose event is to be set aside");
    return change_all(client, channel, NCS__ADMIN__ACTION__SET_ASIDE, consumer, &(dead_filter){0},
                      count);
}
