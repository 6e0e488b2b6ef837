/* A channel's events for readers that ask again and again. An answer never waits, as a web browser
 * has only six connections for all its tabs. Readers of one channel and filter share a feed. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "clients/browser/feed.h"

/* A feed that has not been read for this long may give its place to another. */
#define IDLE_TIME (3 * SECOND)

static ncs_status read_cursor(const char *text, feed_cursor *cursor) {
    if (!text) return NCS_OK;
    uint64_t *const parts[] = {&cursor->feed, &cursor->line, &cursor->skipped};
    const char *at = text;
    for (size_t i = 0; i < 3; i++) {
        char *end = NULL;
        *parts[i] = strtoull(at, &end, 10);
        if (!isdigit((unsigned char)*at) || *end != (i < 2 ? '-' : '\0'))
            return fail(NCS_INVALID, "cursor \"%.100s\" is not one that an answer gave", text);
        at = end + 1;
    }
    return NCS_OK;
}

/* The caller holds the lock, and closes the feed that is `replaced` once it does not. */
static ncs_status find_feed(const request *asked, feed_cursor *cursor, feed **found,
                            feed **replaced) {
    const char *filter = request_parameter(asked, "filter");
    feed **all = asked->shared->feeds, **place = NULL;
    int64_t oldest = clock_steady() - IDLE_TIME;
    for (size_t i = 0; i < MAX_FEEDS; i++) {
        *found = all[i];
        if (*found && feed_serves(*found, asked->channel, filter)) return NCS_OK;
        int64_t last_read = all[i] ? feed_last_read(all[i]) : INT64_MIN;
        if (last_read >= oldest) continue;
        oldest = last_read;
        place = &all[i];
    }
    if (!place)
        return fail(NCS_LIMIT,
                    "%d different channels and filters are being watched, which is the limit; "
                    "close one",
                    MAX_FEEDS);
    feed_cursor start;
    ncs_status status = feed_open(asked->shared, asked->channel, filter, -1, &start, found);
    if (status) return status;
    if (!cursor->feed) *cursor = start;
    *replaced = *place;
    *place = *found;
    return NCS_OK;
}

static void add_status(buffer *out, const feed_status *status, const feed_cursor *cursor) {
    json_t *next = json_sprintf("%" PRIu64 "-%" PRIu64 "-%" PRIu64, cursor->feed, cursor->line,
                                cursor->skipped);
    json_t *notice = json_pack("{ss so sb sb sI ss ss}", "notice", "status", "cursor", next,
                               "connected", status->connected, "missing", status->missing,
                               "skipped", (json_int_t)status->skipped, "obstacle", status->obstacle,
                               "warning", status->warning);
    char *json = json_dumps(notice, JSON_COMPACT);
    if (json) buffer_printf(out, "%s\n", json);
    out->failed |= !json;
    free(json);
    json_decref(notice);
}

reply route_live(const request *asked) {
    static const feed_framing framing = {"", "", "\n"};
    feed_cursor cursor = {0};
    ncs_status status = read_cursor(request_parameter(asked, "cursor"), &cursor);
    if (status) return reply_failure(status);
    feed *source = NULL, *replaced = NULL;
    buffer out = {0};
    pthread_mutex_lock(&asked->shared->feeds_lock);
    status = find_feed(asked, &cursor, &source, &replaced);
    if (!status) {
        feed_status state = feed_read(source, &cursor, &framing, &out);
        add_status(&out, &state, &cursor);
    }
    pthread_mutex_unlock(&asked->shared->feeds_lock);
    feed_close(&replaced);
    char *text = NULL;
    if (!status) status = buffer_finish(&out, &text, NULL);
    return status ? reply_failure(status) : reply_text(MHD_HTTP_OK, "application/x-ndjson", text);
}
