/* The public calls that purge a channel, and find out what came of it. */
#include <jansson.h>

#include "base/name.h"
#include "clients/c/core/admin_request.h"

#define POLL_INTERVAL (20 * MILLISECOND)

ncs_status ncs_admin_purge(ncs_client *client, const char *channel, uint64_t *count) {
    REQUIRE(client);
    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = NCS__ADMIN__ACTION__PURGE;
    Ncs__Response *answer = NULL;
    ncs_status status = admin_ask_about(client, channel, &admin, &answer);
    if (!status && count) *count = answer->report->count;
    response_free(answer);
    return status;
}

/* What has become of the events that a purge left to their consumers. */
typedef struct purge_progress {
    uint64_t dropped, open;
} purge_progress;

static bool read_progress(ncs_client *client, const char *channel, const Ncs__Purge *done,
                          purge_progress *now) {
    char *text = NULL;
    json_t *info = ncs_admin_info(client, channel, &text) ? NULL : json_loads(text, 0, NULL);
    json_int_t open = 0, total = 0;
    bool found = !json_unpack(info, "{sI s{sI}}", "purging", &open, "discards", "purged", &total) &&
                 (uint64_t)total >= done->total;
    if (found) {
        now->dropped = MIN((uint64_t)total - done->total, done->open);
        now->open = MIN((uint64_t)open, done->open - now->dropped);
    }
    json_decref(info);
    ncs_free(text);
    return found;
}

/* The purge is done whatever happens here, so a failure only leaves those events open. */
static purge_progress await_consumers(ncs_client *client, const char *channel,
                                      const Ncs__Purge *done, int timeout_ms) {
    purge_progress now = {.open = done->open};
    call_deadline deadline = client_deadline(client, timeout_ms);
    while (now.open && clock_steady() < deadline.at &&
           !admin_pause(client, deadline, POLL_INTERVAL) &&
           read_progress(client, channel, done, &now)) {
    }
    return now;
}

static json_t *make_report(const char *channel, const Ncs__Purge *done, purge_progress now) {
    uint64_t purged = done->discarded + now.dropped, handled = done->open - now.dropped - now.open;
    return json_pack("{ss sI sI sI sI sI sI sI sb sb}", "channel", channel, "purged",
                     (json_int_t)purged, "handled", (json_int_t)handled, "open",
                     (json_int_t)now.open, "last_events", (json_int_t)done->last_events,
                     "held_events", (json_int_t)done->held_events, "replays",
                     (json_int_t)done->replays, "jobs_left", (json_int_t)done->jobs_left, "on_disk",
                     done->on_disk, "retained", done->retained);
}

ncs_status ncs_admin_purge_events(ncs_client *client, const char *channel, const char *type,
                                  const char *schema, int timeout_ms, char **json) {
    REQUIRE(client);
    REQUIRE(json);
    if (schema && !type) return fail(NCS_INVALID, "a purge of one schema needs its type");
    if (type && name_check_word("type", type)) return NCS_INVALID;
    if (schema && name_check_word("schema id", schema)) return NCS_INVALID;
    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = type ? NCS__ADMIN__ACTION__PURGE_TYPE : NCS__ADMIN__ACTION__PURGE;
    if (type) admin.type = WIRE_TEXT(type);
    if (schema) admin.schema = WIRE_TEXT(schema);
    Ncs__Response *answer = NULL;
    ncs_status status = admin_ask_about(client, channel, &admin, &answer);
    if (status) return status;
    const Ncs__Report *told = answer->report;
    /* A service that gives no account leaves all but the count unknown. */
    json_t *report =
        told->purge ? make_report(channel, told->purge,
                                  await_consumers(client, channel, told->purge, timeout_ms))
                    : json_pack("{ss sI}", "channel", channel, "purged", (json_int_t)told->count);
    response_free(answer);
    *json = report ? json_dumps(report, JSON_COMPACT) : NULL;
    json_decref(report);
    return *json ? NCS_OK : fail_memory();
}
