/* The table of admin actions, and what each does. */
#include "ncservice/engine/admin.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ncservice/engine/channel/versions.h"
#include "ncservice/engine/dead_admin.h"
#include "ncservice/engine/history_queries.h"
#include "ncservice/engine/lifecycle.h"
#include "ncservice/engine/pattern.h"
#include "ncservice/engine/purge.h"
#include "ncservice/engine/report.h"
#include "ncservice/engine/roles/consumer/durable.h"
#include "ncservice/engine/roles/group/group_role.h"
#include "ncservice/engine/roles/group/run_control.h"
#include "ncservice/engine/roles/group/variant.h"

/* Channels and clients in one page of a listing. No event moves while a page is made. */
enum { PAGE_SIZE = 200 };

/* One request, and its answer as it is made. */
typedef struct admin_call {
    directory *directory;
    connection *client;
    const Ncs__Request *whole;
    const Ncs__Admin *request;
    bool answered;      /* by the action itself */
    channel *channel;   /* that it names, unless it is a listing */
    Ncs__Report report; /* its `types` are freed afterwards */
    char *json;         /* likewise */
    Ncs__Purge purge;
} admin_call;

/* Takes over `json`, which is NULL when memory ran out. */
static ncs_status put_json(admin_call *call, json_t *json) {
    call->json = json ? json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15)) : NULL;
    json_decref(json);
    call->report.json = call->json;
    return call->json ? NCS_OK : fail_memory();
}

/* Looking */

/* The table is in order of id, and the name saves a search unless that channel has gone. */
static channel *page_start(const admin_call *call) {
    const Ncs__Admin *request = call->request;
    channel *named = NULL;
    if (request->next_id && !channel_find(call->directory, request->channel, &named) &&
        named->backlog.id == request->next_id)
        return named;
    TABLE_EACH (each, &call->directory->channels, channel, in_directory)
        if (each->backlog.id >= request->next_id) return each;
    return NULL;
}

static ncs_status list_channels(admin_call *call) {
    bool whole = call->request->action == NCS__ADMIN__ACTION__OVERVIEW, failed = false;
    json_t *rows = json_array();
    const channel *next = page_start(call);
    for (size_t size = 0; next && size < PAGE_SIZE; next = table_next(&next->in_directory)) {
        size +=
            1 +
            (whole ? table_count(&next->members) + next->lost.count + next->lost_others.count : 0);
        if (connection_check_right(call->client, RIGHT_ANY, next->name)) continue;
        failed |= json_array_append_new(rows, whole ? report_members(next) : report_counts(next));
    }
    if (next) {
        call->report.next_channel = next->name;
        call->report.next_id = next->backlog.id;
    }
    json_t *page =
        json_pack("{so so}", "service", report_service(call->directory), "channels", rows);
    if (!call->request->next_id)
        failed |= json_object_set_new(json_object_get(page, "service"), "patterns",
                                      patterns_report(call->directory, call->client));
    if (!failed) return put_json(call, page);
    json_decref(page);
    return fail_memory();
}

static ncs_status show_info(admin_call *call) {
    return put_json(call, report_channel(call->channel));
}

static ncs_status show_types(admin_call *call) {
    call->report.types = known_types_to_wire(&call->channel->types, &call->report.n_types);
    return call->report.types ? NCS_OK : fail_memory();
}

static ncs_status check_type(admin_call *call) {
    const Ncs__Type *candidate = call->request->candidate;
    if (!candidate) return fail(NCS_INVALID, "the request has no type to check");
    return versions_check(call->channel, call->request->as_consumer ? KIND_CONSUMER : KIND_SUPPLIER,
                          candidate->name, candidate->schema);
}

/* Consumers */

static bool has_id(uint64_t number, const char *wanted) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, number);
    return strcmp(text, wanted) == 0;
}

/* A name counts before an id. A group gives way to a consumer of its name, and so does a parked
 * consumer, whose namesake is likely its program's next run. */
static ncs_status find_consumer(const channel *home, const char *wanted, bool groups_too,
                                member **found) {
    member *numbered = NULL, *second = NULL;
    size_t namesakes = 0;
    spelling nearest = {.word = wanted};
    LIST_EACH (each, &home->by_kind[KIND_CONSUMER], member, in_channel) {
        if (each->role == &group_role && !groups_too) continue;
        if (has_id(each->number, wanted)) numbered = each;
        spelling_offer(&nearest, each->name);
        if (strcmp(each->name, wanted) != 0 &&
            (!each->durable || strcmp(each->durable, wanted) != 0))
            continue;
        bool gives_way = each->role == &group_role || subscriber_of(each)->queue.parked;
        *(gives_way ? &second : found) = each;
        namesakes += !gives_way;
    }
    if (namesakes > 1)
        return fail(NCS_CONFLICT,
                    "%zu consumers of channel \"%s\" are named \"%s\"; give the id that %s shows",
                    namesakes, home->name, wanted,
                    home->service->options.local ? "its info" : "\"ncs info\"");
    if (!namesakes) *found = second ? second : numbered;
    if (*found) return NCS_OK;
    if (group_find(home, wanted))
        return fail(NCS_NOT_FOUND, "\"%s\" is a group of channel \"%s\"; name one of its workers",
                    wanted, home->name);
    error_set("channel \"%s\" has no consumer%s \"%s\"", home->name,
              groups_too && !list_is_empty(&home->groups) ? " or group" : "", wanted);
    if (nearest.best) error_set("%s; did you mean \"%s\"?", ncs_last_error(), nearest.best);
    return NCS_NOT_FOUND;
}

static ncs_status suspend_or_resume(admin_call *call) {
    member *found = NULL;
    ncs_status status = find_consumer(call->channel, call->request->consumer, false, &found);
    if (!status)
        consumer_order(consumer_of(found), call->request->action == NCS__ADMIN__ACTION__SUSPEND);
    return status;
}

static variant *find_absent_variant(const channel *home, const char *wanted) {
    LIST_EACH (owner, &home->groups, group, in_channel)
        VARIANT_EACH (each, owner)
            if (!each->selector.workers && has_id(each->selector.number, wanted)) return each;
    return NULL;
}

static member *find_responder(const channel *home, const char *wanted) {
    LIST_EACH (each, &home->by_kind[KIND_RESPONDER], member, in_channel)
        if (member_has_name_or_id(each, wanted)) return each;
    return NULL;
}

static ncs_status kick(admin_call *call) {
    channel *home = call->channel;
    member *found = NULL;
    ncs_status status = find_consumer(home, call->request->consumer, true, &found);
    if (status == NCS_NOT_FOUND && (found = find_responder(home, call->request->consumer)))
        status = NCS_OK;
    variant *absent =
        status == NCS_NOT_FOUND ? find_absent_variant(home, call->request->consumer) : NULL;
    if (absent) {
        variant_remove(absent, "an operator kicked them");
        groups_configure(home);
        return NCS_OK;
    }
    if (status) return status;

    bool is_group = found->role == &group_role;
    failure why = failure_keep(fail(NCS_CLOSED, "%s was kicked off channel \"%s\"",
                                    member_describe(found).text, home->name));
    log_write(home->service->host.log, NCS_LOG_INFO, "%s", why.text);
    if (found->durable)
        tombstones_add_name(&call->directory->tombstones, home->name, found->durable, is_group,
                            why.text);
    if (is_group) {
        group_kick(group_of(consumer_of(found)), why.text);
        return NCS_OK;
    }
    member_shut_out(found, why.text);
    bool has_pending = found->role->kind == KIND_CONSUMER && subscriber_of(found)->queue.pending;
    member_remove(found, DISCARD_KICKED, has_pending ? "an operator kicked it" : NULL);
    return NCS_OK;
}

static ncs_status release(admin_call *call) {
    const channel *home = call->channel;
    member *found = durable_find(home, call->request->consumer);
    ncs_status status = found ? NCS_OK : find_consumer(home, call->request->consumer, true, &found);
    if (status) return status;
    if (!found->durable || found->role == &group_role)
        return fail(NCS_INVALID, "%s has no durable name", member_describe(found).text);
    found->holder = (key_text){{0}};
    subscriber_mark_changed(subscriber_of(found));
    log_write(home->service->host.log, NCS_LOG_INFO,
              "an operator released the durable name \"%s\" on channel \"%s\"", found->durable,
              home->name);
    return NCS_OK;
}

static ncs_status set_aside_failing(admin_call *call) {
    const channel *home = call->channel;
    member *found = NULL;
    ncs_status status = find_consumer(home, call->request->consumer, true, &found);
    if (status) return status;
    if (!found->durable)
        return fail(NCS_INVALID,
                    "%s keeps no dead letters; only a durable consumer or a group does",
                    member_describe(found).text);
    call->report.count = retries_set_aside(&consumer_of(found)->retries);
    if (call->report.count) return NCS_OK;
    return fail(NCS_NOT_FOUND, "%s of channel \"%s\" is retrying no event",
                member_describe(found).text, home->name);
}

static ncs_status serve_history(admin_call *call) {
    ncs_status status = history_queries_serve(call->channel, call->client, call->whole);
    call->answered = !status;
    return status;
}

static ncs_status serve_dead_letters(admin_call *call) {
    ncs_status status = dead_admin_serve(call->channel, call->client, call->whole);
    call->answered = !status;
    return status;
}

/* Channels and groups */

static ncs_status destroy(admin_call *call) {
    lifecycle_destroy(call->channel);
    return NCS_OK;
}

static ncs_status purge_all(admin_call *call) {
    call->report.purge = &call->purge;
    call->report.count = purge_channel(call->channel, &call->purge);
    return NCS_OK;
}

static ncs_status purge_one_type(admin_call *call) {
    call->report.purge = &call->purge;
    return purge_type(call->channel, call->request->type, call->request->schema, &call->purge,
                      &call->report.count);
}

static ncs_status start_run(admin_call *call) {
    return run_control_signal(call->channel, RUN_START);
}

static ncs_status stop_run(admin_call *call) {
    return run_control_signal(call->channel, RUN_STOP);
}

static ncs_status terminate_run(admin_call *call) {
    ncs_status status = run_control_signal(call->channel, RUN_TERMINATE);
    return status ? status : put_json(call, report_groups(call->channel));
}

static ncs_status refuse_unknown(admin_call *call) {
    (void)call;
    return fail(NCS_UNSUPPORTED, "the service knows no such action");
}

/* The table */

typedef enum admin_scope {
    LISTS,        /* every channel on which the client has a right */
    READS,        /* one channel, with any right on it */
    READS_EVENTS, /* one channel, with the right Read or Subscribe */
    CHANGES,      /* one channel, with the right Admin */
} admin_scope;

typedef struct admin_action {
    admin_scope scope;
    ncs_status (*act)(admin_call *call);
} admin_action;

static admin_action find_action(Ncs__Admin__Action wanted) {
    static const admin_action actions[] = {
        [NCS__ADMIN__ACTION__CHANNELS] = {LISTS, list_channels},
        [NCS__ADMIN__ACTION__OVERVIEW] = {LISTS, list_channels},
        [NCS__ADMIN__ACTION__INFO] = {READS, show_info},
        [NCS__ADMIN__ACTION__TYPES] = {READS, show_types},
        [NCS__ADMIN__ACTION__CHECK_TYPE] = {READS, check_type},
        [NCS__ADMIN__ACTION__DESTROY] = {CHANGES, destroy},
        [NCS__ADMIN__ACTION__PURGE] = {CHANGES, purge_all},
        [NCS__ADMIN__ACTION__PURGE_TYPE] = {CHANGES, purge_one_type},
        [NCS__ADMIN__ACTION__SUSPEND] = {CHANGES, suspend_or_resume},
        [NCS__ADMIN__ACTION__RESUME] = {CHANGES, suspend_or_resume},
        [NCS__ADMIN__ACTION__KICK] = {CHANGES, kick},
        [NCS__ADMIN__ACTION__RELEASE] = {CHANGES, release},
        [NCS__ADMIN__ACTION__SET_ASIDE] = {CHANGES, set_aside_failing},
        [NCS__ADMIN__ACTION__DEAD_LIST] = {READS_EVENTS, serve_dead_letters},
        [NCS__ADMIN__ACTION__HISTORY] = {READS_EVENTS, serve_history},
        [NCS__ADMIN__ACTION__DEAD_RETRY] = {CHANGES, serve_dead_letters},
        [NCS__ADMIN__ACTION__DEAD_PURGE] = {CHANGES, serve_dead_letters},
        [NCS__ADMIN__ACTION__RUN_START] = {CHANGES, start_run},
        [NCS__ADMIN__ACTION__RUN_STOP] = {CHANGES, stop_run},
        [NCS__ADMIN__ACTION__RUN_TERMINATE] = {CHANGES, terminate_run},
    };
    bool known = (size_t)wanted < COUNT_OF(actions) && actions[wanted].act;
    return known ? actions[wanted] : (admin_action){CHANGES, refuse_unknown};
}

static ncs_status find_channel(admin_call *call, admin_scope scope) {
    static const right needed[] = {
        [READS] = RIGHT_ANY, [READS_EVENTS] = RIGHT_SEE_EVENTS, [CHANGES] = RIGHT_ADMIN};
    const char *name = call->request->channel;
    ncs_status status = name_check_channel(name);
    if (!status) status = connection_check_right(call->client, needed[scope], name);
    return status ? status : channel_find(call->directory, name, &call->channel);
}

void admin_serve(directory *all, connection *client, const Ncs__Request *request) {
    admin_action action = find_action(request->admin->action);
    admin_call call = {all,
                       client,
                       request,
                       request->admin,
                       .report = NCS__REPORT__INIT,
                       .purge = NCS__PURGE__INIT};
    ncs_status status = action.scope == LISTS ? NCS_OK : find_channel(&call, action.scope);
    bool is_stored = !status && action.scope == CHANGES && call.channel->backlog.keeps_members;
    uint64_t generation = all->tombstones.generation;
    if (!status) status = action.act(&call);
    if (call.answered) return;

    /* What the operator is told has been done must not come undone in a crash. */
    store_writer *durable = &all->backlogs.durable;
    is_stored |= durable->storage && all->tombstones.generation != generation;
    Ncs__Response response = response_with(request->id, 0, NCS_OK);
    SET_RESPONSE(response, report, REPORT, &call.report);
    if (status)
        connection_answer(client, request, status);
    else if (is_stored)
        store_writer_defer_reply(durable, store_writer_hurry(durable), client, &response);
    else
        connection_respond(client, &response);
    free(call.json);
    free(call.report.types);
}
