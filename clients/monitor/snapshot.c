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

typedef struct role {
    const char *array;  /* the channel's member that lists them */
    const char *events; /* their member that counts events */
    json_t *(*judge)(const json_t *channel, const json_t *report, const trend *past);
    bool rated; /* the service itself gives a group's rate */
} role;

static const role channel_role = {"channels", "accepted", trouble_of_channel, true};
static const role member_roles[] = {
    {"suppliers", "published", NULL, true},
    {"consumers", "delivered", trouble_of_consumer, true},
    {"groups", "events", trouble_of_group, false},
};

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

/* Tracks */

/* A channel has a new creation time after every restart, so no rate spans one. */
static track_key key_of(const json_t *channel, const role *kind, const json_t *report) {
    track_key key;
    snprintf(key.text, sizeof key.text, "%s %s %s %" PRId64 " %s", figure_text(channel, "channel"),
             figure_text(channel, "created"), kind->array, figure_count(report, "id"),
             figure_text(report, "name"));
    return key;
}

static bool follow(snapshot_builder *self, const json_t *channel, const role *kind,
                   const json_t *report, int64_t now, bool newcomer) {
    track_key key = key_of(channel, kind, report);
    track *found = table_find_text(&self->tracks, key.text);
    if (found) {
        trend_update(&found->past, report, kind->events, now);
        return true;
    }
    size_t length = strlen(key.text);
    track *added = calloc(1, sizeof *added + length + 1);
    if (!added) return false;
    memcpy(added->key, key.text, length + 1);
    added->past = trend_start(report, kind->events, now, newcomer);
    if (table_add(&self->tracks, &added->node, added, added->key, length)) return true;
    free(added);
    return false;
}

/* `watched` says that the same run of its service answered the last reading too. */
static bool follow_channel(snapshot_builder *self, const json_t *channel, int64_t now,
                           bool watched) {
    bool done = follow(self, channel, &channel_role, channel, now, watched);
    for (const role *kind = member_roles; kind < member_roles + COUNT_OF(member_roles); kind++) {
        size_t i = 0;
        const json_t *report = NULL;
        json_array_foreach (json_object_get(channel, kind->array), i, report)
            done = done && follow(self, channel, kind, report, now, watched);
    }
    return done;
}

static void forget_tracks_before(snapshot_builder *self, int64_t time) {
    TABLE_EACH (each, &self->tracks, track, node) {
        if (each->past.read_at >= time) continue;
        table_remove(&self->tracks, &each->node);
        free(each);
    }
}

/* Channels */

static bool complete(const snapshot_builder *self, const json_t *channel, const role *kind,
                     json_t *report) {
    track_key key = key_of(channel, kind, report);
    const track *found = table_find_text(&self->tracks, key.text);
    const trend *past = found ? &found->past : NULL;
    return (!kind->rated || set(report, "rate", figure_new(past ? past->rate : NAN))) &&
           (!kind->judge ||
            (set(report, "trouble", kind->judge(channel, report, past)) &&
             set(report, "channel", json_incref(json_object_get(channel, "channel")))));
}

bool snapshot_complete_channel(const snapshot_builder *self, json_t *channel) {
    bool done = complete(self, channel, &channel_role, channel);
    bool troubled = figure_length(channel, "trouble");
    size_t i = 0;
    json_t *report = NULL, *consumers = json_object_get(channel, "consumers");
    for (const role *kind = member_roles; kind < member_roles + COUNT_OF(member_roles); kind++) {
        json_array_foreach (json_object_get(channel, kind->array), i, report) {
            done = done && complete(self, channel, kind, report);
            if (figure_length(report, "trouble") || *figure_text(report, "waiting"))
                troubled = true;
        }
    }
    return done && sort(consumers, trouble_compare) &&
           set(channel, "troubled", json_boolean(troubled));
}

static int compare_channels(const void *one, const void *other) {
    const json_t *a = *(json_t *const *)one, *b = *(json_t *const *)other;
    int order = figure_flag(b, "troubled") - figure_flag(a, "troubled");
    return order ? order : strcmp(figure_text(a, "channel"), figure_text(b, "channel"));
}

static json_t *troubled_groups(const json_t *channels) {
    json_t *found = json_array(), *group = NULL;
    bool done = true;
    for (size_t i = 0, g = 0; i < json_array_size(channels); i++) {
        json_array_foreach (json_object_get(json_array_get(channels, i), "groups"), g, group)
            if (figure_length(group, "trouble")) done = done && !json_array_append(found, group);
    }
    if (done && sort(found, trouble_compare)) return found;
    json_decref(found);
    return NULL;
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
    bool watched = !strcmp(started, figure_text(json_object_get(self->services, name), "started"));
    bool done = true, up = figure_flag(service, "up");
    sum total = {0};
    size_t i = 0;
    json_t *channel = NULL;
    json_array_foreach (channels, i, channel) {
        if (strcmp(figure_text(channel, "service"), name) != 0) continue;
        sum own = {0};
        done = done && follow_channel(self, channel, now, watched) &&
               snapshot_complete_channel(self, channel);
        add_channel(&own, channel);
        add_channel(&total, channel);
        add_channel(site, channel);
        done = done && record(self, HISTORY_CHANNEL, figure_text(channel, "channel"), &own);
    }
    done = done && record(self, HISTORY_SERVICE, name, up ? &total : NULL) &&
           set(service, "channels", json_integer(total.channels)) &&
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

/* A service that dies drops out of naming, and its absence is just what must be shown. */
static bool add_missing_services(snapshot_builder *self, json_t *services, const reading *latest) {
    const char *cause = latest->overview ? "it is no longer registered with naming"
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
        json_t *service = json_pack("{ss ss sb ss si sn sn}", "service", name, "endpoint",
                                    figure_text(known, "endpoint"), "up", false, "error", cause,
                                    "channels", 0, "rate", "pending");
        if (json_array_append_new(services, service) != 0) return false;
    }
    return true;
}

/* Snapshots */

static json_t *empty_snapshot(const reading *latest) {
    char endpoint[ERROR_SIZE];
    text_escape(endpoint, sizeof endpoint, latest->naming);
    json_t *daemons = json_object_get(latest->overview, "naming");
    return json_pack("{ss s{ss sb ss? so} s[] s[] s[]}", "time", format_time(latest->utc).text,
                     "naming", "endpoint", endpoint, "up", latest->overview != NULL, "error",
                     latest->overview ? NULL : latest->error, "daemons",
                     daemons ? json_incref(daemons) : json_array(), "services", "channels",
                     "consumers");
}

json_t *snapshot_build(snapshot_builder *self, const reading *latest) {
    if (!self->services) self->services = json_object();
    json_t *snapshot = empty_snapshot(latest), *each = NULL;
    json_t *services = json_object_get(snapshot, "services");
    json_t *channels = json_object_get(snapshot, "channels");
    json_t *consumers = json_object_get(snapshot, "consumers");
    bool done = snapshot != NULL;
    size_t i = 0;
    sum site = {0};
    history_advance(&self->past, latest->utc);

    const json_t *read = json_object_get(latest->overview, "channels");
    json_array_foreach (json_object_get(latest->overview, "services"), i, each)
        done = done && take_service(self, each, read, latest->steady, &site) &&
               json_array_append(services, each) == 0;
    json_array_foreach (read, i, each)
        done = done && json_array_append(channels, each) == 0 &&
               json_array_extend(consumers, json_object_get(each, "consumers")) == 0;
    forget_tracks_before(self, latest->steady);

    done = done && add_missing_services(self, services, latest) &&
           record(self, HISTORY_SITE, "", latest->overview ? &site : NULL) &&
           sort(services, compare_services) && sort(channels, compare_channels) &&
           sort(consumers, trouble_compare) && set(snapshot, "groups", troubled_groups(channels));
    if (done) return snapshot;
    json_decref(snapshot);
    return NULL;
}

void snapshot_builder_free(snapshot_builder *self) {
    forget_tracks_before(self, NEVER);
    json_decref(self->services);
    history_free(&self->past);
    *self = (snapshot_builder){0};
}
