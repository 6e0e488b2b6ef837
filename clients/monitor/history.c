/* Keeps recent rates and backlogs for charts, in ring buffers that share one ring of times. */
#include "clients/monitor/history.h"

#include "base/status.h"
#include "base/units.h"
#include "clients/monitor/figures.h"

/* Single precision suits a chart, and keeps a channel's series near 2.5 KiB. */
typedef struct point {
    float rate, pending;
} point;

typedef struct series {
    table_node node;
    uint64_t recorded; /* the history's count when it was last filled */
    point points[HISTORY_POINTS];
    char name[];
} series;

static const point unknown = {NAN, NAN};

static void forget(table *all, series *old) {
    table_remove(all, &old->node);
    free(old);
}

void history_advance(history *self, int64_t utc) {
    size_t slot = self->count++ % HISTORY_POINTS;
    self->times[slot] = utc;
    for (size_t scope = 0; scope < HISTORY_SCOPES; scope++) {
        TABLE_EACH (each, &self->series[scope], series, node) {
            each->points[slot] = unknown;
            if (self->count - each->recorded >= HISTORY_POINTS) forget(&self->series[scope], each);
        }
    }
}

static series *add_series(table *all, const char *name) {
    size_t length = strlen(name);
    series *added = calloc(1, sizeof *added + length + 1);
    if (!added) return NULL;
    memcpy(added->name, name, length + 1);
    for (size_t i = 0; i < HISTORY_POINTS; i++) added->points[i] = unknown;
    if (table_add(all, &added->node, added, added->name, length)) return added;
    free(added);
    return NULL;
}

bool history_record(history *self, history_scope scope, const char *name, double rate,
                    double pending) {
    series *found = table_find_text(&self->series[scope], name);
    if (!found) found = add_series(&self->series[scope], name);
    if (!found) return false;
    found->points[(self->count - 1) % HISTORY_POINTS] = (point){(float)rate, (float)pending};
    found->recorded = self->count;
    return true;
}

ncs_status history_points(const history *self, history_scope scope, const char *name,
                          json_t **points) {
    const series *found = table_find_text(&self->series[scope], name);
    if (!found)
        return fail(NCS_NOT_FOUND, "no %s \"%.255s\" has been seen in the last few minutes",
                    scope == HISTORY_SERVICE ? "service" : "channel", name);
    json_t *all = json_array();
    uint64_t oldest = self->count > HISTORY_POINTS ? self->count - HISTORY_POINTS : 0;
    for (uint64_t i = oldest; i < self->count; i++) {
        const point *at = &found->points[i % HISTORY_POINTS];
        json_t *pending = isnan(at->pending) ? json_null() : json_integer(llroundf(at->pending));
        unit_text time = format_time(self->times[i % HISTORY_POINTS]);
        json_t *item = json_pack("{ss so so}", "time", time.text, "rate", figure_new(at->rate),
                                 "pending", pending);
        if (json_array_append_new(all, item) == 0) continue;
        json_decref(all);
        return fail_memory();
    }
    *points = all;
    return all ? NCS_OK : fail_memory();
}

void history_free(history *self) {
    for (size_t scope = 0; scope < HISTORY_SCOPES; scope++)
        TABLE_EACH (each, &self->series[scope], series, node) forget(&self->series[scope], each);
}
