/* Answers /metrics with the monitor's snapshot in Prometheus's text format. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "clients/browser/routes.h"
#include "clients/monitor/counters.h"
#include "clients/monitor/figures.h"
#include "clients/monitor/trouble.h"

/* A step from a report down to those that it lists, and the label that names each of them. */
typedef struct level {
    const char *array, *label, *key;
} level;

#define CHANNEL_LEVEL                                                                              \
    { "channels", "channel", "channel" }

static const level paths[][4] = {
    [OF_NAMING_DAEMON] = {{"daemons", "endpoint", "endpoint"}},
    [OF_SERVICE] = {{"services", "service", "service"}},
    [OF_CHANNEL] = {CHANNEL_LEVEL},
    [OF_SUPPLIER] = {CHANNEL_LEVEL, {"suppliers", "supplier", "name"}},
    [OF_SILENCE] = {CHANNEL_LEVEL, {"silent", "supplier", "supplier"}},
    [OF_CONSUMER] = {CHANNEL_LEVEL, {"consumers", "consumer", "name"}},
    [OF_GROUP] = {CHANNEL_LEVEL, {"groups", "group", "name"}},
    [OF_WORKER] = {CHANNEL_LEVEL, {"groups", "group", "name"}, {"workers", "worker", "name"}},
    [OF_RESPONDER] = {CHANNEL_LEVEL, {"responders", "responder", "name"}},
};

/* The format keeps a metric's samples together. Labels cost most, so a subject's reports are walked
 * once, and each of its metrics is gathered apart. */
typedef struct writer {
    buffer *parts;              /* by row of the counters */
    buffer labels;              /* of the report in hand, each with a comma before it */
    const counter *first, *end; /* the rows of the subject in hand */
} writer;

/* The format has no escape for control characters but the newline, so they are first spelt out, as
 * in a log. */
static void add_label(writer *self, const char *name, const char *value) {
    char inert[ERROR_SIZE];
    text_escape(inert, sizeof inert, value);
    buffer_printf(&self->labels, ",%s=\"", name);
    for (const char *at = inert; *at; at++) {
        if (*at == '"' || *at == '\\') buffer_append(&self->labels, "\\", 1);
        buffer_append(&self->labels, at, 1);
    }
    buffer_append(&self->labels, "\"", 1);
}

/* `label`, if not NULL, is one more for this sample alone. */
static void write_sample(writer *self, const counter *row, const char *label, const char *text,
                         double value) {
    buffer *out = &self->parts[row - counters];
    size_t before = self->labels.size;
    if (label) add_label(self, label, text);
    buffer_append(out, row->name, strlen(row->name));
    if (self->labels.size) {
        buffer_append(out, "{", 1);
        buffer_append(out, self->labels.data + 1, self->labels.size - 1);
        buffer_append(out, "}", 1);
    }
    char number[32];
    buffer_append(out, number, (size_t)snprintf(number, sizeof number, " %.15g\n", value));
    self->labels.size = before;
}

static void write_figure(writer *self, const counter *row, const json_t *report) {
    json_t *figure = json_object_get(report, row->key), *each = NULL;
    const char *reason = NULL;
    size_t i = 0;
    double value = 0;
    if (row->kind == COUNTER_REASONS) {
        json_object_foreach (figure, reason, each)
            if (json_is_number(each))
                write_sample(self, row, "reason", reason, json_number_value(each));
    } else if (row->kind == COUNTER_OUTCOMES) {
        json_object_foreach (figure, reason, each)
            if (json_is_number(each) && strcmp(reason, "waiting") != 0)
                write_sample(self, row, "outcome", reason, json_number_value(each));
    } else if (row->kind == COUNTER_TROUBLE) {
        json_array_foreach (figure, i, each)
            write_sample(self, row, "trouble", json_string_value(each), 1);
    } else if (row->kind == COUNTER_FAILURE) {
        /* It is no label of the trouble, as each new reason would then start an alert afresh. */
        if (json_is_object(figure) && trouble_has(report, TROUBLE_FAILING))
            write_sample(self, row, "reason", figure_text(figure, "reason"), 1);
    } else if (counter_read(row, report, &value)) {
        write_sample(self, row, NULL, NULL, value);
    }
}

static void write_level(writer *self, const json_t *parent, const level *step) {
    if (!step->array) {
        for (const counter *row = self->first; row < self->end; row++)
            write_figure(self, row, parent);
        return;
    }
    size_t before = self->labels.size, i = 0;
    const json_t *report = NULL;
    json_array_foreach (json_object_get(parent, step->array), i, report) {
        if (!strcmp(step->label, "channel"))
            add_label(self, "service", figure_text(report, "service"));
        add_label(self, step->label, figure_text(report, step->key));
        if (!strcmp(step->array, "silent")) add_label(self, "type", figure_text(report, "type"));
        /* Clients may share a name, a host and even a process, but not an id. */
        if (json_is_integer(json_object_get(report, "id"))) {
            add_label(self, "host", figure_text(report, "host"));
            buffer_printf(&self->labels, ",id=\"%" PRId64 "\"", figure_count(report, "id"));
        }
        write_level(self, report, step + 1);
        self->labels.size = before;
    }
}

reply route_metrics(const request *asked) {
    const json_t *snapshot = asked->snapshot, *naming = json_object_get(snapshot, "naming");
    size_t count = 0;
    while (counters[count].name) count++;
    writer self = {.parts = calloc(count + 1, sizeof(buffer)), .end = counters};
    if (!self.parts) return reply_failure(fail_memory());
    while (self.end->name) {
        self.first = self.end;
        counter_subject subject = self.first->subject;
        while (self.end->name && self.end->subject == subject) self.end++;
        write_level(&self, subject < OF_SERVICE ? naming : snapshot, paths[subject]);
    }
    buffer out = {.failed = self.labels.failed};
    for (const counter *row = counters; row->name; row++) {
        bool total = row->kind == COUNTER_TOTAL || row->kind == COUNTER_REASONS ||
                     row->kind == COUNTER_OUTCOMES;
        buffer *part = &self.parts[row - counters];
        buffer_printf(&out, "# HELP %s %s\n# TYPE %s %s\n", row->name, row->help, row->name,
                      total ? "counter" : "gauge");
        if (part->size) buffer_append(&out, part->data, part->size);
        out.failed |= part->failed;
        buffer_free(part);
    }
    free(self.parts);
    buffer_free(&self.labels);
    char *text = NULL;
    ncs_status status = buffer_finish(&out, &text, NULL);
    if (status) return reply_failure(status);
    return reply_text(MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text);
}
