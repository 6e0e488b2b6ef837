/* Builds a snapshot from an overview and the earlier ones. jansson's setters fail on a NULL object
 * or value, so a step needs no check of its own for what an earlier one could not allocate. */
#include "clients/monitor/snapshot.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/macros.h"
#include "base/name.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "clients/monitor/figures.h"
#include "clients/monitor/trouble.h"

/* Tracks outlast a reading or two that their service misses. */
#define TRACK_MEMORY (10 * SECOND)

typedef struct role {
    const char *array;  /* the member that lists them, in their parent and in the snapshot */
    const char *events; /* their member that counts events */
    json_t *(*judge)(const json_t *channel, const json_t *report, const trend *past);
    bool starts_at_zero; /* one that was not listed before had counted nothing then */
} role;

static const role channel_role = {"channels", "accepted", trouble_of_channel, true};
static const role supplier_role = {"suppliers", "published", trouble_of_supplier, true};
static const role consumer_role = {"consumers", "delivered", trouble_of_consumer, false};
static const role group_role = {"groups", "events", trouble_of_group, false};
static const role worker_role = {"workers", "events", trouble_of_worker, false};
static const role responder_role = {"responders", "answered", trouble_of_responder, false};

/* What is being done to each member of a channel. */
typedef struct visit {
    bool (*act)(struct visit *self, const role *kind, json_t *report);
    const snapshot_builder *known;
    json_t *channel;
    table *tracks;       /* to follow: those of `known` */
    int64_t now, before; /* to follow: `before` is NEVER unless this run of the service was read */
    bool troubled;       /* the result of completing */
    json_t *snapshot;    /* to collect into */
} visit;

typedef struct track {
    table_node node;
    trend past;
    char key[];
} track;

typedef struct track_key {
    char text[NAME_MAX_CHANNEL + NAME_MAX_WORD + 2 * sizeof(unit_text)];
} track_key;

static bool set(json_t *object, const char *key, json_t *value) {
    return json_object_set_new(object, key, value) == 0;
}

static bool sort(json_t *array, int (*compare)(const void *, const void *)) {
    size_t count = json_array_size(array);
    json_t **items = calloc(count + 1, sizeof(void *));
    if (!items) return false;
    for (size_t i = 0; i < count; i++) items[i] = json_incref(json_array_get(array, i));
    qsort(items, count, sizeof(void *), compare);
    for (size_t i = 0; i < count; i++) json_array_set_new(array, i, items[i]);
    free(items);
    return true;
}

static bool visit_members(visit *self) {
    static const role *const roles[] = {&supplier_role, &consumer_role, &group_role,
                                        &responder_role};
    bool done = true;
    size_t i = 0, w = 0;
    json_t *report = NULL, *worker = NULL;
    for (size_t r = 0; r < COUNT_OF(roles); r++) {
        json_array_foreach (json_object_get(self->channel, roles[r]->array), i, report) {
            done = done && self->act(self, roles[r], report);
            json_array_foreach (json_object_get(report, worker_role.array), w, worker)
                done = done && set(worker, "group", json_string(figure_text(report, "name"))) &&
                       self->act(self, &worker_role, worker);
        }
    }
    return done;
}

/* Tracks */

/* A channel has a new creation time after every restart, so no rate spans one. */
static track_key key_of(const json_t *channel, const role *kind, const json_t *report) {
    track_key key;
    snprintf(key.text, sizeof key.text, "%s %s %s %" PRId64 " %s", figure_text(channel, "channel"),
             figure_text(channel, "created"), kind->array, figure_count(report, "id"),
             figure_text(report, "name"));
    return key;
}

static bool follow(visit *self, const role *kind, json_t *report) {
    track_key key = key_of(self->channel, kind, report);
    track *found = table_find_text(self->tracks, key.text);
    if (found) {
        trend_update(&found->past, report, kind->events, self->now);
        return true;
    }
    size_t length = strlen(key.text);
    track *added = calloc(1, sizeof *added + length + 1);
    if (!added) return false;
    memcpy(added->key, key.text, length + 1);
    bool newcomer = self->before != NEVER;
    if (newcomer && kind->starts_at_zero) {
        added->past = trend_start(NULL, kind->events, self->before, false);
        trend_update(&added->past, report, kind->events, self->now);
    } else {
        added->past = trend_start(report, kind->events, self->now, newcomer);
    }
    if (table_add(self->tracks, &added->node, added, added->key, length)) return true;
    free(added);
    return false;
}

static bool follow_channel(snapshot_builder *self, json_t *channel, int64_t now, int64_t before) {
    visit each = {follow, .channel = channel, .tracks = &self->tracks, .now = now,
                  .before = before};
    return follow(&each, &channel_role, channel) && visit_members(&each);
}

static void forget_tracks_before(snapshot_builder *self, int64_t time) {
    TABLE_EACH (each, &self->tracks, track, node) {
        if (each->past.read_at >= time) continue;
        table_remove(&self->tracks, &each->node);
        free(each);
    }
}

/* Channels */

static bool complete(visit *self, const role *kind, json_t *report) {
    track_key key = key_of(self->channel, kind, report);
    const track *found = table_find_text(&self->known->tracks, key.text);
    const trend *past = found ? &found->past : NULL;
    bool done = set(report, "rate", figure_new(past ? past->rate : NAN)) &&
                set(report, "trouble", kind->judge(self->channel, report, past)) &&
                set(report, "channel", json_incref(json_object_get(self->channel, "channel")));
    if (figure_length(report, "trouble")) self->troubled = true;
    return done;
}

static int compare_lost(const void *one, const void *other) {
    return strcmp(figure_text(*(json_t *const *)other, "time"),
                  figure_text(*(json_t *const *)one, "time"));
}

static bool complete_lost(json_t *channel, int64_t utc) {
    json_t *lost = json_array(), *each = NULL;
    if (!set(channel, "lost", lost)) return false;
    size_t i = 0;
    bool done = true;
    json_array_foreach (json_object_get(channel, "lost_consumers"), i, each)
        done = done && json_array_append(lost, each) == 0 &&
               set(each, "role", json_string(figure_flag(each, "group") ? "group" : "consumer"));
    json_array_foreach (json_object_get(channel, "lost_others"), i, each)
        done = done && json_array_append(lost, each) == 0;
    json_array_foreach (lost, i, each) {
        int64_t time = 0;
        if (parse_time(figure_text(each, "time"), &time)) time = utc;
        done = done && set(each, "age", figure_new((double)MAX(0, utc - time) / SECOND)) &&
               set(each, "channel", json_incref(json_object_get(channel, "channel")));
    }
    return done && sort(lost, compare_lost);
}

bool snapshot_complete_channel(const snapshot_builder *self, json_t *channel) {
    visit each = {complete, .known = self, .channel = channel};
    return complete_lost(channel, self->utc) && complete(&each, &channel_role, channel) &&
           visit_members(&each) && sort(json_object_get(channel, "consumers"), trouble_compare) &&
           set(channel, "troubled", json_boolean(each.troubled));
}

static int compare_channels(const void *one, const void *other) {
    const json_t *a = *(json_t *const *)one, *b = *(json_t *const *)other;
    int order = figure_flag(b, "troubled") - figure_flag(a, "troubled");
    return order ? order : strcmp(figure_text(a, "channel"), figure_text(b, "channel"));
}

static bool collect(visit *self, const role *kind, json_t *report) {
    if (kind != &consumer_role && !figure_length(report, "trouble")) return true;
    return json_array_append(json_object_get(self->snapshot, kind->array), report) == 0;
}

/* Adds a completed channel and its clients to the snapshot's lists. */
static bool collect_channel(json_t *snapshot, json_t *channel) {
    bool done = json_array_append(json_object_get(snapshot, "channels"), channel) == 0 &&
                visit_members(&(visit){collect, .channel = channel, .snapshot = snapshot});
    size_t i = 0;
    json_t *each = NULL;
    json_array_foreach (json_object_get(channel, "lost"), i, each)
        if (figure_number(each, "age") * SECOND < LOST_CLIENT_MEMORY)
            done = done && json_array_append(json_object_get(snapshot, "lost"), each) == 0;
    return done;
}

/* Sums */

typedef struct sum {
    json_int_t channels, rated, pending;
    double rate;
} sum;

static void add_channel(sum *total, const json_t *channel) {
    total->channels++;
    total->rated += json_is_number(json_object_get(channel, "rate"));
    total->rate += figure_number(channel, "rate");
    total->pending += figure_count(channel, "pending");
}

static double rate_of(const sum *total) {
    return total->rated || !total->channels ? total->rate : NAN;
}

static bool record(snapshot_builder *self, history_scope scope, const char *name,
                   const sum *total) {
    return history_record(&self->past, scope, name, total ? rate_of(total) : NAN,
                          total ? (double)total->pending : NAN);
}

/* Services */

static int compare_services(const void *one, const void *other) {
    return strcmp(figure_text(*(json_t *const *)one, "service"),
                  figure_text(*(json_t *const *)other, "service"));
}

/* Follows and completes the service's channels, and gives it their sums. */
static bool take_service(snapshot_builder *self, json_t *service, const json_t *channels,
                         int64_t now, sum *site) {
    const char *name = figure_text(service, "service"), *started = figure_text(service, "started");
    const json_t *known = json_object_get(self->services, name);
    bool watched = known && !strcmp(started, figure_text(known, "started"));
    int64_t before = watched ? figure_count(known, "listed") : NEVER;
    bool done = true, up = figure_flag(service, "up");
    sum total = {0};
    size_t i = 0;
    json_t *channel = NULL;
    json_array_foreach (channels, i, channel) {
        if (strcmp(figure_text(channel, "service"), name) != 0) continue;
        sum own = {0};
        done = done && follow_channel(self, channel, now, before) &&
               snapshot_complete_channel(self, channel);
        add_channel(&own, channel);
        add_channel(&total, channel);
        add_channel(site, channel);
        done = done && record(self, HISTORY_CHANNEL, figure_text(channel, "channel"), &own);
    }
    done = done && record(self, HISTORY_SERVICE, name, up ? &total : NULL) &&
           set(service, "channels", up ? json_integer(total.channels) : json_null()) &&
           set(service, "rate", figure_new(up ? rate_of(&total) : NAN)) &&
           set(service, "pending", up ? json_integer(total.pending) : json_null());
    /* Naming itself reports one that should be running, so that needs no remembering. */
    if (json_is_null(json_object_get(service, "endpoint"))) {
        done = done && set(service, "endpoint", json_string(""));
        json_object_del(self->services, name);
        return done;
    }
    return done && set(self->services, name,
                       json_pack("{ss ss sI}", "endpoint", figure_text(service, "endpoint"),
                                 "started", started, "listed", (json_int_t)now));
}

static bool is_naming_up(const reading *latest) {
    return latest->overview && !json_object_get(latest->overview, "naming_error");
}

/* A service that dies drops out of naming, and its absence is just what must be shown. */
static bool add_missing_services(snapshot_builder *self, json_t *services, const reading *latest) {
    const char *cause = is_naming_up(latest) ? "it is no longer registered with naming"
                                             : "it cannot be found while naming does not answer";
    const char *name = NULL;
    json_t *known = NULL;
    void *next = NULL;
    json_object_foreach_safe(self->services, next, name, known) {
        int64_t absence = latest->steady - figure_count(known, "listed");
        if (absence == 0) continue;
        if (absence >= MISSING_SERVICE_MEMORY) {
            json_object_del(self->services, name);
            continue;
        }
        json_object_del(known, "started");
        json_t *service = json_pack("{ss ss sb ss sn sn sn}", "service", name, "endpoint",
                                    figure_text(known, "endpoint"), "up", false, "error", cause,
                                    "channels", "rate", "pending");
        if (json_array_append_new(services, service) != 0) return false;
    }
    return true;
}

static size_t count_up(const json_t *services) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(services); i++)
        count += figure_flag(json_array_get(services, i), "up");
    return count;
}

/* Snapshots */

bool snapshot_has_service(const json_t *snapshot) {
    return count_up(json_object_get(snapshot, "services")) > 0;
}

static json_t *empty_snapshot(const reading *latest) {
    char endpoint[ERROR_SIZE];
    text_escape(endpoint, sizeof endpoint, latest->naming);
    json_t *daemons = json_object_get(latest->overview, "naming");
    const char *error =
        latest->overview ? figure_text(latest->overview, "naming_error") : latest->error;
    bool up = is_naming_up(latest);
    return json_pack("{ss s{ss sb ss? so} s[] s[] s[] s[] s[] s[] s[] s[]}", "time",
                     format_time(latest->utc).text, "naming", "endpoint", endpoint, "up", up,
                     "error", up ? NULL : error, "daemons",
                     daemons ? json_incref(daemons) : json_array(), "services", "channels",
                     "consumers", "groups", "workers", "responders", "suppliers", "lost");
}

static bool sort_lists(json_t *snapshot) {
    static const struct {
        const char *key;
        int (*compare)(const void *, const void *);
    } lists[] = {
        {"services", compare_services},  {"channels", compare_channels},
        {"consumers", trouble_compare},  {"groups", trouble_compare},
        {"workers", trouble_compare},    {"suppliers", trouble_compare},
        {"responders", trouble_compare}, {"lost", compare_lost},
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (!sort(json_object_get(snapshot, lists[i].key), lists[i].compare)) return false;
    return true;
}

json_t *snapshot_build(snapshot_builder *self, const reading *latest) {
    if (!self->services) self->services = json_object();
    json_t *snapshot = empty_snapshot(latest), *each = NULL;
    json_t *services = json_object_get(snapshot, "services");
    bool done = snapshot != NULL;
    size_t i = 0;
    sum site = {0};
    self->utc = latest->utc;
    history_advance(&self->past, latest->utc);

    const json_t *read = json_object_get(latest->overview, "channels");
    json_array_foreach (json_object_get(latest->overview, "services"), i, each)
        done = done && take_service(self, each, read, latest->steady, &site) &&
               json_array_append(services, each) == 0;
    json_array_foreach (read, i, each) done = done && collect_channel(snapshot, each);
    forget_tracks_before(self, latest->steady - TRACK_MEMORY);
    done = done && add_missing_services(self, services, latest);

    /* A sum that lacks a service would pass for a fall in the rate or the backlog. */
    size_t up = count_up(services);
    bool whole = up > 0 && up == json_array_size(services);
    if (done && record(self, HISTORY_SITE, "", whole ? &site : NULL) && sort_lists(snapshot))
        return snapshot;
    json_decref(snapshot);
    return NULL;
}

void snapshot_builder_free(snapshot_builder *self) {
    forget_tracks_before(self, NEVER);
    json_decref(self->services);
    history_free(&self->past);
    *self = (snapshot_builder){0};
}
