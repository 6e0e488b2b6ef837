/* Answers the requests of the JSON API: overview, channel, types, dead letters, history and health.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "base/status.h"
#include "base/units.h"
#include "clients/browser/routes.h"
#include "clients/monitor/figures.h"

enum { DEFAULT_LIMIT = 200, WORST_COUNT = 20 };

/* Takes over both, and gives NULL if either is. */
static json_t *append(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0) return array;
    json_decref(array);
    return NULL;
}

static reply reply_with(ncs_status status, json_t *value) {
    if (!status) return reply_json(MHD_HTTP_OK, value);
    json_decref(value);
    return reply_failure(status);
}

static json_t *summarize(const json_t *channel) {
    static const char *const copied[] = {
        "channel",     "service",   "created", "persistent", "accepted", "rate",    "pending",
        "backlog_age", "discarded", "dead",    "memory",     "disk",     "trouble", "troubled"};
    size_t i = 0, workers = 0;
    const json_t *group = NULL;
    json_array_foreach (json_object_get(channel, "groups"), i, group)
        workers += figure_length(group, "workers");
    json_t *summary = json_pack(
        "{sI sI sI}", "suppliers", (json_int_t)figure_length(channel, "suppliers"), "consumers",
        (json_int_t)figure_length(channel, "consumers"), "workers", (json_int_t)workers);
    for (i = 0; i < COUNT_OF(copied); i++) {
        json_t *figure = json_object_get(channel, copied[i]); /* an older service may lack it */
        if (json_object_set(summary, copied[i], figure ? figure : json_null()) == 0) continue;
        json_decref(summary);
        return NULL;
    }
    return summary;
}

static json_t *worst_of(const json_t *snapshot, const char *key) {
    json_t *worst = json_array();
    for (size_t i = 0; i < MIN(WORST_COUNT, figure_length(snapshot, key)); i++)
        worst = append(worst, json_incref(json_array_get(json_object_get(snapshot, key), i)));
    return worst;
}

static json_t *age_of(const json_t *snapshot) {
    int64_t time = 0;
    if (parse_time(figure_text(snapshot, "time"), &time)) return json_null();
    return figure_new((double)MAX(0, clock_utc() - time) / SECOND);
}

reply route_overview(const request *asked) {
    const char *match = request_parameter(asked, "match");
    const char *given = request_parameter(asked, "limit");
    if (given && given[strspn(given, "0123456789")])
        return reply_failure(fail(NCS_INVALID, "limit \"%.100s\" is not a whole number", given));
    size_t limit = given ? strtoul(given, NULL, 10) : DEFAULT_LIMIT, matches = 0, i = 0;

    json_t *snapshot = asked->snapshot, *each = NULL;
    json_t *channels = json_array();
    json_int_t troubled = 0;
    json_array_foreach (json_object_get(snapshot, "channels"), i, each) {
        troubled += figure_flag(each, "troubled");
        if (match && !strcasestr(figure_text(each, "channel"), match)) continue;
        if (matches++ < limit) channels = append(channels, summarize(each));
    }
    json_t *overview = json_pack(
        "{sO so sO sO sI sI so so so so so so so}", "time", json_object_get(snapshot, "time"),
        "age", age_of(snapshot), "naming", json_object_get(snapshot, "naming"), "services",
        json_object_get(snapshot, "services"), "channel_count", (json_int_t)matches,
        "troubled_count", troubled, "channels", channels, "consumers",
        worst_of(snapshot, "consumers"), "groups", worst_of(snapshot, "groups"), "workers",
        worst_of(snapshot, "workers"), "responders", worst_of(snapshot, "responders"), "suppliers",
        worst_of(snapshot, "suppliers"), "lost", worst_of(snapshot, "lost"));
    return reply_json(MHD_HTTP_OK, overview);
}

reply route_channel(const request *asked) {
    ncs_client *client = NULL;
    char *text = NULL;
    ncs_status status = monitor_client(asked->shared->site, &client);
    if (!status) status = ncs_admin_info(client, asked->channel, &text);
    if (status) return reply_failure(status);
    json_t *channel = json_loads(text, 0, NULL);
    ncs_free(text);
    return reply_with(monitor_complete(asked->shared->site, channel), channel);
}

reply route_types(const request *asked) {
    ncs_client *client = NULL;
    ncs_type **types = NULL;
    size_t count = 0;
    ncs_status status = monitor_client(asked->shared->site, &client);
    if (!status) status = ncs_admin_types(client, asked->channel, &types, &count);
    json_t *all = json_array();
    for (size_t i = 0; i < count; i++) {
        char *text = NULL;
        if (!status) status = ncs_type_to_proto(types[i], &text);
        all = append(all, json_pack("{ss ss}", "type", ncs_type_name(types[i]), "schema", text));
        ncs_free(text);
        ncs_type_release(&types[i]);
    }
    ncs_free((void *)types);
    return reply_with(status, all);
}

/* The library's JSON is passed on as it is, so that each number keeps its digits. */
reply route_dead(const request *asked) {
    const char *given = request_parameter(asked, "cursor");
    if (given && given[strspn(given, "0123456789")])
        return reply_failure(fail(NCS_INVALID, "cursor \"%.100s\" is not a whole number", given));
    uint64_t cursor = given ? strtoull(given, NULL, 10) : 0;
    ncs_client *client = NULL;
    char *letters = NULL, *text = NULL;
    ncs_status status = monitor_client(asked->shared->site, &client);
    if (!status)
        status =
            ncs_admin_dead_letters(client, asked->channel, request_parameter(asked, "consumer"),
                                   request_parameter(asked, "filter"), &cursor, &letters);
    if (status) return reply_failure(status);
    buffer page = {0};
    buffer_printf(&page, "{\"cursor\":\"%" PRIu64 "\",\"letters\":%s}", cursor, letters);
    ncs_free(letters);
    buffer_finish(&page, &text, NULL);
    return reply_text(MHD_HTTP_OK, "application/json", text);
}

reply route_history(const request *asked) {
    const char *channel = request_parameter(asked, "channel");
    const char *service = request_parameter(asked, "service");
    if (channel && service)
        return reply_failure(fail(NCS_INVALID, "give a channel or a service, not both"));
    history_scope scope = channel ? HISTORY_CHANNEL : service ? HISTORY_SERVICE : HISTORY_SITE;
    const char *name = channel ? channel : service ? service : "";
    json_t *points = NULL;
    ncs_status status = monitor_history(asked->shared->site, scope, name, &points);
    if (status) return reply_failure(status);
    json_int_t step = MONITOR_STEP / SECOND;
    return reply_json(MHD_HTTP_OK, json_pack("{sI so}", "step", step, "points", points));
}

static json_t *causes_of_ill_health(const json_t *snapshot) {
    const json_t *naming = json_object_get(snapshot, "naming"), *service = NULL;
    json_t *causes = json_array();
    if (!figure_flag(naming, "up"))
        causes = append(causes, json_sprintf("naming: %s", figure_text(naming, "error")));
    else if (!figure_length(snapshot, "services"))
        return append(causes, json_string("no service is registered with naming"));
    size_t i = 0;
    json_array_foreach (json_object_get(snapshot, "services"), i, service) {
        const char *cause = figure_text(service, "error");
        if (!*cause && json_is_false(json_object_get(service, "registered")))
            cause = "it answers, but is not registered with naming";
        if (!*cause) continue;
        causes = append(causes,
                        json_sprintf("service \"%s\": %s", figure_text(service, "service"), cause));
    }
    return causes;
}

reply route_health(const request *asked) {
    json_t *causes = causes_of_ill_health(asked->snapshot);
    if (!causes || json_array_size(causes))
        return reply_json(MHD_HTTP_SERVICE_UNAVAILABLE,
                          json_pack("{ss sO? so}", "status", "failing", "error",
                                    json_array_get(causes, 0), "causes", causes));
    json_decref(causes);
    return reply_json(MHD_HTTP_OK, json_pack("{ss}", "status", "ok"));
}
