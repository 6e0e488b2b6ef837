/* Operators' requests. */
#include "ncservice/engine/admin.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "ncservice/engine/access.h"
#include "ncservice/engine/channel/channel.h"
#include "ncservice/engine/channel/known_types.h"
#include "ncservice/engine/purge.h"
#include "ncservice/engine/report.h"
#include "ncservice/engine/requests.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/group/variant.h"

/* Channels and clients in one page of a listing. No event moves while a page is made. */
enum { PAGE_SIZE = 200 };

static void send_report(const connection *client, uint32_t id, Ncs__Report *report) {
    Ncs__Response response = response_with(id, 0, NCS_OK);
    SET_RESPONSE(response, report, REPORT, report);
    connection_respond(client, &response);
}

/* Takes over `json`, which is NULL when memory ran out. */
static ncs_status put_json(Ncs__Report *report, json_t *json) {
    report->json = json ? json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15)) : NULL;
    json_decref(json);
    return report->json ? NCS_OK : fail_memory();
}

/* `next` is the channel at which a listing goes on, or NULL. */
static ncs_status send_json(const connection *client, uint32_t id, json_t *json,
                            const channel *next) {
    Ncs__Report report = NCS__REPORT__INIT;
    if (next) {
        report.next_channel = next->name;
        report.next_id = next->id;
    }
    ncs_status status = put_json(&report, json);
    if (status) return status;
    send_report(client, id, &report);
    free(report.json);
    return NCS_OK;
}

/* The table is in order of id, and the name saves a search unless that channel has gone. */
static channel *page_start(const engine *owner, const Ncs__Admin *admin) {
    channel *named = NULL;
    if (admin->next_id && !channel_find(owner, admin->channel, &named) &&
        named->id == admin->next_id)
        return named;
    TABLE_EACH (each, &owner->channels, channel, in_table)
        if (each->id >= admin->next_id) return each;
    return NULL;
}

static ncs_status send_page(const connection *client, uint32_t id, const Ncs__Admin *admin) {
    bool whole = admin->action == NCS__ADMIN__ACTION__OVERVIEW, failed = false;
    json_t *rows = json_array();
    const channel *next = page_start(client->engine, admin);
    for (size_t size = 0; next && size < PAGE_SIZE; next = table_next(&next->in_table)) {
        size += 1 + (whole ? table_count(&next->members) + next->lost.count : 0);
        if (access_check(client, RIGHT_ANY, next->name)) continue;
        failed |= json_array_append_new(rows, whole ? report_members(next) : report_counts(next));
    }
    json_t *page =
        json_pack("{so so}", "service", report_service(client->engine), "channels", rows);
    if (!failed) return send_json(client, id, page, next);
    json_decref(page);
    return fail_memory();
}

static ncs_status send_types(const connection *client, uint32_t id, const channel *subject) {
    Ncs__Report report = NCS__REPORT__INIT;
    report.types = known_types_to_wire(subject, &report.n_types);
    if (!report.types) return fail_memory();
    send_report(client, id, &report);
    free(report.types);
    return NCS_OK;
}

static bool has_id(uint64_t number, const char *wanted) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, number);
    return strcmp(text, wanted) == 0;
}

/* A name counts before an id. A group gives way to a consumer of its name, and so does a parked
 * consumer, whose namesake is likely its program's next run. */
static ncs_status find_consumer(const channel *subject, const char *wanted, bool groups_too,
                                consumer **found) {
    consumer *numbered = NULL, *second = NULL;
    size_t namesakes = 0;
    spelling nearest = {.word = wanted};
    LIST_EACH (each, &subject->roles[ROLE_CONSUMER], consumer, member.in_channel) {
        if (each->group && !groups_too) continue;
        if (has_id(each->member.number, wanted)) numbered = each;
        spelling_offer(&nearest, each->member.name);
        const char *durable = each->member.durable;
        if (strcmp(each->member.name, wanted) != 0 && (!durable || strcmp(durable, wanted) != 0))
            continue;
        bool gives_way = each->group || each->queue.parked;
        *(gives_way ? &second : found) = each;
        namesakes += !gives_way;
    }
    if (namesakes > 1)
        return fail(NCS_CONFLICT,
                    "%zu consumers of channel \"%s\" are named \"%s\"; give the id that %s shows",
                    namesakes, subject->name, wanted,
                    subject->engine->options.local ? "its info" : "\"ncs info\"");
    if (!namesakes) *found = second ? second : numbered;
    if (*found) return NCS_OK;
    if (group_find(subject, wanted))
        return fail(NCS_NOT_FOUND, "\"%s\" is a group of channel \"%s\"; name one of its workers",
                    wanted, subject->name);
    error_set("channel \"%s\" has no consumer%s \"%s\"", subject->name,
              groups_too && !list_is_empty(&subject->groups) ? " or group" : "", wanted);
    if (nearest.best) error_set("%s; did you mean \"%s\"?", ncs_last_error(), nearest.best);
    return NCS_NOT_FOUND;
}

static variant *find_absent_variant(const channel *subject, const char *wanted) {
    LIST_EACH (team, &subject->groups, group, in_channel)
        LIST_EACH (each, &team->variants, variant, in_group)
            if (!each->workers && has_id(each->number, wanted)) return each;
    return NULL;
}

static ncs_status kick(channel *subject, const char *wanted) {
    consumer *reader = NULL;
    ncs_status status = find_consumer(subject, wanted, true, &reader);
    variant *absent = status == NCS_NOT_FOUND ? find_absent_variant(subject, wanted) : NULL;
    if (absent) {
        variant_remove(absent, "an operator kicked them");
        groups_retune(subject);
        return NCS_OK;
    }
    if (status) return status;
    member *base = &reader->member;
    failure why = failure_keep(fail(NCS_CLOSED, "%s was kicked off channel \"%s\"",
                                    member_describe(base).text, subject->name));
    log_write(subject->engine->host.log, NCS_LOG_INFO, "%s", why.text);
    if (base->durable) tombstone_add_place(reader, why.text);
    if (reader->group) {
        group_kick(reader->group, why.text);
        return NCS_OK;
    }
    member_shut_out(base, why.text);
    member_remove(base, DISCARD_KICKED, reader->queue.pending ? "an operator kicked it" : NULL);
    return NCS_OK;
}

/* Answers if it succeeds. */
static ncs_status act(connection *client, uint32_t id, const Ncs__Admin *admin) {
    if (admin->action == NCS__ADMIN__ACTION__CHANNELS ||
        admin->action == NCS__ADMIN__ACTION__OVERVIEW)
        return send_page(client, id, admin);
    bool looks =
        admin->action == NCS__ADMIN__ACTION__INFO || admin->action == NCS__ADMIN__ACTION__TYPES;
    channel *subject = NULL;
    ncs_status status = name_check_channel(admin->channel);
    if (!status) status = access_check(client, looks ? RIGHT_ANY : RIGHT_ADMIN, admin->channel);
    if (!status) status = channel_find(client->engine, admin->channel, &subject);
    if (status) return status;
    Ncs__Report report = NCS__REPORT__INIT;
    consumer *reader = NULL;
    Ncs__Purge purge = NCS__PURGE__INIT;
    bool stored = subject->keeps_members;
    uint64_t generation = client->engine->tombstones.generation;
    switch (admin->action) {
    case NCS__ADMIN__ACTION__INFO:
        return send_json(client, id, report_channel(subject), NULL);
    case NCS__ADMIN__ACTION__TYPES:
        return send_types(client, id, subject);
    case NCS__ADMIN__ACTION__DESTROY:
        channel_destroy(subject);
        break;
    case NCS__ADMIN__ACTION__PURGE:
        report.count = purge_channel(subject, report.purge = &purge);
        break;
    case NCS__ADMIN__ACTION__PURGE_TYPE:
        report.purge = &purge;
        status = purge_type(subject, admin->type, admin->schema, &purge, &report.count);
        break;
    case NCS__ADMIN__ACTION__SUSPEND:
    case NCS__ADMIN__ACTION__RESUME:
        status = find_consumer(subject, admin->consumer, false, &reader);
        if (!status) consumer_order(reader, admin->action == NCS__ADMIN__ACTION__SUSPEND);
        break;
    case NCS__ADMIN__ACTION__RUN_START:
        status = groups_signal(subject, RUN_START);
        break;
    case NCS__ADMIN__ACTION__RUN_STOP:
        status = groups_signal(subject, RUN_STOP);
        break;
    case NCS__ADMIN__ACTION__RUN_TERMINATE:
        status = groups_signal(subject, RUN_TERMINATE);
        if (!status) status = put_json(&report, report_groups(subject));
        break;
    case NCS__ADMIN__ACTION__KICK:
        status = kick(subject, admin->consumer);
        break;
    default:
        return fail(NCS_UNSUPPORTED, "the service knows no such action");
    }
    if (status) return status;
    /* What the operator is told has been done must not come undone in a crash. */
    archive *durable = &client->engine->archives[ARCHIVE_DURABLE];
    stored |= durable->storage && client->engine->tombstones.generation != generation;
    Ncs__Response response = response_with(id, 0, NCS_OK);
    SET_RESPONSE(response, report, REPORT, &report);
    if (stored)
        archive_promise(durable, archive_hurry(durable), client, &response);
    else
        connection_respond(client, &response);
    if (admin->action == NCS__ADMIN__ACTION__RUN_TERMINATE) free(report.json);
    return NCS_OK;
}

void admin_serve(connection *client, const Ncs__Request *request) {
    ncs_status status = act(client, request->id, request->admin);
    if (status) connection_answer(client, request, status);
}
