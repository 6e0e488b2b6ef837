/* Publishes recorded events. The service keeps the order of one supplier's events, but not that
 * between suppliers. So a channel's supplier is flushed before another takes its turn. */
#include "clients/cli/play/publisher.h"

#include <stdio.h>

#include "base/clock.h"
#include "clients/cli/support/command.h"
#include "clients/cli/support/stop.h"

/* A night of short-lived programs may name any number of suppliers. */
enum { MAX_OPEN_SUPPLIERS = 1024 };

/* The library's limit on a supplier's open requests. */
enum { MAX_OPEN_REQUESTS = 256 };

/* How long events already published may take to be accepted once the user has asked to stop. */
#define STOP_WAIT SECOND

#define REPLY_POLL MILLISECOND

/* A channel that is played on. */
typedef struct sink {
    table_node in_table;
    struct named_supplier *current; /* the only one that may have events pending */
    failure *refusal;               /* why no supplier can be opened on it, or NULL */
    char channel[NAME_MAX_CHANNEL + 1];
} sink;

/* An open supplier. */
typedef struct named_supplier {
    table_node in_table;
    list in_use;
    play_publisher *owner;
    sink *on;
    ncs_supplier *supplier;
    atomic_uint open_requests;
    const char *name; /* the end of the key; empty for the client's own name */
    char key[NAME_MAX_CHANNEL + NAME_MAX_WORD + 2];
} named_supplier;

static bool ends_playing(ncs_status status) {
    return status == NCS_UNREACHABLE || status == NCS_TIMEOUT || status == NCS_FULL ||
           status == NCS_INTERRUPTED || status == NCS_CLOSED || status == NCS_NO_MEMORY ||
           status == NCS_SYSTEM;
}

static void on_reply(ncs_status status, const ncs_event *reply, void *user) {
    named_supplier *asker = user;
    if (status)
        command_say("%s", ncs_last_error());
    else
        asker->owner->replies++;
    ncs_event_release(&reply);
    asker->open_requests--;
}

/* Every request ends by its timeout, so this does too. */
static ncs_status await_replies(named_supplier *asker, unsigned most_open) {
    while (asker->open_requests > most_open) {
        ncs_status status = stop_wait(-1, 0, clock_steady() + REPLY_POLL);
        if (status != NCS_TIMEOUT) return status;
    }
    return NCS_OK;
}

static void close_supplier(play_publisher *self, named_supplier *old, int wait_ms) {
    ncs_supplier_finish(old->supplier, wait_ms);
    ncs_supplier_stats stats = {.size = sizeof stats};
    ncs_supplier_get_stats(old->supplier, &stats);
    if (stats.accepted < stats.published) command_say("%s", ncs_last_error());
    self->accepted += stats.accepted;
    self->refused += stats.refused;
    self->unknown += stats.unknown + stats.pending;
    if (old->on->current == old) old->on->current = NULL;
    ncs_supplier_close(&old->supplier);
    table_remove(&self->suppliers, &old->in_table);
    list_remove(&old->in_use);
    free(old);
}

/* Events that the service refused are counted when their supplier closes. */
static ncs_status flush(const play_publisher *self, named_supplier *busy) {
    ncs_status status = ncs_flush(busy->supplier, self->wait_ms);
    return ends_playing(status) ? status : NCS_OK;
}

static ncs_status retire(play_publisher *self, named_supplier *old) {
    ncs_status status = flush(self, old);
    if (!status) status = await_replies(old, 0);
    if (!status) close_supplier(self, old, self->wait_ms);
    return status;
}

static named_supplier *least_used(play_publisher *self, const sink *on) {
    LIST_EACH (each, &self->by_use, named_supplier, in_use) {
        if (!on || each->on == on) return each;
    }
    return NULL;
}

/* At the channel's MaxSuppliers, our other suppliers make room. */
static ncs_status open_supplier(play_publisher *self, named_supplier *made) {
    const ncs_supplier_options options = {.size = sizeof options,
                                          .name = *made->name ? made->name : NULL,
                                          .timeout_ms = self->wait_ms};
    bool is_full = table_count(&self->suppliers) >= MAX_OPEN_SUPPLIERS;
    for (named_supplier *old = is_full ? least_used(self, NULL) : NULL;;) {
        ncs_status status = old ? retire(self, old) : NCS_OK;
        if (status) return status;
        status = ncs_supplier_open(self->client, made->on->channel, &options, &made->supplier);
        old = status == NCS_LIMIT ? least_used(self, made->on) : NULL;
        if (!old) return status;
    }
}

static ncs_status find_supplier(play_publisher *self, sink *on, const char *name,
                                named_supplier **found) {
    named_supplier wanted = {.owner = self, .on = on};
    snprintf(wanted.key, sizeof wanted.key, "%s %s", on->channel, name);
    *found = table_find_text(&self->suppliers, wanted.key);
    if (*found) return NCS_OK;
    named_supplier *made = malloc(sizeof *made);
    if (!made) return fail_memory();
    memcpy(made, &wanted, sizeof wanted);
    made->name = made->key + strlen(on->channel) + 1;
    ncs_status status = open_supplier(self, made);
    if (!status &&
        !table_add(&self->suppliers, &made->in_table, made, made->key, strlen(made->key)))
        status = fail_memory();
    if (status) {
        ncs_supplier_close(&made->supplier);
        free(made);
        return status;
    }
    *found = made;
    return NCS_OK;
}

static ncs_status find_sink(play_publisher *self, route *to) {
    if (!list_is_linked(&self->by_use)) list_init(&self->by_use);
    if (!to->sink) to->sink = table_find_text(&self->sinks, to->channel);
    if (to->sink) return NCS_OK;
    sink *made = calloc(1, sizeof *made);
    if (made) memcpy(made->channel, to->channel, sizeof made->channel);
    if (!made ||
        !table_add(&self->sinks, &made->in_table, made, made->channel, strlen(made->channel))) {
        free(made);
        return fail_memory();
    }
    to->sink = made;
    return NCS_OK;
}

/* Makes the message's supplier the current one of its channel. */
static ncs_status take_turn(play_publisher *self, route *to, const mcap_message *message) {
    ncs_status status = find_sink(self, to);
    if (status) return status;
    sink *on = to->sink;
    if (on->refusal) return failure_restore(on->refusal);
    const char *name = self->name ? self->name : message->supplier ? message->supplier : "";
    named_supplier *next = on->current;
    if (!next || strcmp(next->name, name) != 0) {
        if (*name) status = name_check_label("supplier's name", name);
        if (!status && next) status = flush(self, next);
        if (!status) status = find_supplier(self, on, name, &next);
        /* Asking again for each event would only slow the other channels. */
        bool is_final = status == NCS_DENIED || status == NCS_NOT_FOUND || status == NCS_CONFLICT;
        if (is_final && (on->refusal = malloc(sizeof *on->refusal)))
            *on->refusal = failure_keep(status);
        if (status) return status;
        on->current = next;
    }
    list_remove(&next->in_use);
    list_append(&self->by_use, &next->in_use);
    return NCS_OK;
}

ncs_status play_publisher_prepare(play_publisher *self, route *to, const mcap_message *message) {
    ncs_status status = take_turn(self, to, message);
    return ends_playing(status) ? status : NCS_OK;
}

static ncs_status request(named_supplier *asker, const ncs_type *type,
                          const mcap_message *message) {
    ncs_status status = await_replies(asker, MAX_OPEN_REQUESTS - 1);
    if (status) return status;
    asker->open_requests++;
    status = ncs_request_bytes_async(asker->supplier, type, message->body, message->size,
                                     &message->options, asker->owner->request_timeout_ms, on_reply,
                                     asker);
    if (status)
        asker->open_requests--;
    else
        asker->owner->requests++;
    return status;
}

static ncs_status publish(named_supplier *from, const ncs_type *type, const mcap_message *message) {
    if (message->is_request) return request(from, type, message);
    return ncs_publish_bytes(from->supplier, type, message->body, message->size, &message->options);
}

ncs_status play_publisher_send(play_publisher *self, route *to, const mcap_message *message) {
    ncs_status status = take_turn(self, to, message);
    if (!status) status = publish(to->sink->current, to->type, message);
    if (ends_playing(status)) return status;
    self->played++;
    if (!status) return NCS_OK;
    self->refused++;
    if (status != to->said)
        command_say("an event of type \"%s\" is refused on channel \"%s\": %s%s",
                    ncs_type_name(to->type), to->channel, ncs_last_error(),
                    status == NCS_UNSUPPORTED ? ", or play with --header-times drop" : "");
    to->said = status;
    return NCS_OK;
}

void play_publisher_finish(play_publisher *self, ncs_status outcome) {
    /* A call that failed in one of these ways has already waited in full. */
    bool has_waited = outcome == NCS_UNREACHABLE || outcome == NCS_TIMEOUT || outcome == NCS_FULL;
    TABLE_EACH (each, &self->suppliers, named_supplier, in_table) {
        if (!has_waited) await_replies(each, 0);
    }
    int64_t deadline = clock_steady() + self->wait_ms * MILLISECOND;
    TABLE_EACH (each, &self->suppliers, named_supplier, in_table) {
        if (has_waited || stop_requested()) deadline = MIN(deadline, clock_steady() + STOP_WAIT);
        close_supplier(self, each, clock_poll_timeout(deadline, clock_steady()));
    }
    TABLE_EACH (each, &self->sinks, sink, in_table) {
        table_remove(&self->sinks, &each->in_table);
        free(each->refusal);
        free(each);
    }
}
