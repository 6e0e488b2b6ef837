/* An ACS channel's XML file, into our settings.
 *
 * The attributes have the names of our keys, and EventChannel.xsd gives each the default that we
 * do. So only those in the file are written. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/name.h"
#include "base/units.h"
#include "cdb/import/translate.h"
#include "cdb/settings.h"
#include "cdb/word.h"

#define SEQUENCE_PREFIX "_SequenceOf_"

/* The nanoseconds in a unit of CORBA's TimeBase::TimeT. */
enum { TICK = 100 };

/* What EventChannel.xsd gives an event type that states no time. */
#define USUAL_PROCESS_TIME (2 * SECOND)

typedef struct channel {
    xml_file *file;
    settings values;
    const xml_node
        *given[SETTINGS_MAX_KEYS]; /* by the index of the key; NULL for one not to be written */
} channel;

static ncs_status parse_ticks(const char *text, int64_t *duration) {
    static const setting ticks = {.kind = SETTING_INTEGER, .most = (INT64_MAX - 1) / TICK};
    if (setting_parse(&ticks, text, duration))
        return fail(NCS_INVALID, "%s, in units of 100 ns", ncs_last_error());
    *duration *= TICK;
    return NCS_OK;
}

/* An xs:double, which unlike our durations may have a sign and an exponent, or be infinite. */
static ncs_status parse_seconds(const char *text, int64_t *duration) {
    *duration = 0;
    if (!strcmp(text, "INF")) return NCS_OK;
    char *end = NULL;
    long double nanoseconds = strtold(text, &end) * SECOND;
    if (end == text || *end || text[strspn(text, "0123456789+-.eE")] || nanoseconds < 0)
        return fail(NCS_INVALID, "\"%.80s\" is not a number of seconds, such as 2.5", text);
    /* 0 means no limit. That suits a time of centuries, but a tiny time must not round to it. */
    if (nanoseconds > 0 && nanoseconds < (long double)INT64_MAX / 2)
        *duration = nanoseconds < 1 ? 1 : (int64_t)(nanoseconds + 0.5L);
    return NCS_OK;
}

static bool read_value(xml_file *file, const xml_node *attribute, const setting *key,
                       void *values) {
    const char *text = attribute->value;
    void *member = (char *)values + key->offset;
    ncs_status status = key->kind != SETTING_DURATION ? setting_parse(key, text, values)
                        : key->bare_unit == SECOND    ? parse_seconds(text, member)
                                                      : parse_ticks(text, member);
    if (status) xml_report(file, problems, attribute, "%s: %s", key->name, ncs_last_error());
    return !status;
}

static void write_value(buffer *yaml, const char *indent, const setting *key, const void *values) {
    int64_t value = setting_get(key, values);
    buffer_printf(yaml, "%s%s: ", indent, key->name);
    if (key->choices) {
        const setting_choice *option = key->choices;
        while (option->value != value) option++;
        buffer_printf(yaml, "%s\n", option->name);
    } else if (key->kind == SETTING_DURATION) {
        buffer_printf(yaml, "%s\n", format_duration(value).text);
    } else {
        buffer_printf(yaml, "%" PRId64 "\n", value);
    }
}

/* Neither ACS nor CORBA has the others, so an attribute of such a name means something unknown. */
static bool is_attribute(const setting *key) {
    return !setting_is_section(key) && key->offset != offsetof(settings, retention) &&
           key->offset != offsetof(settings, retention_bytes) &&
           key->offset != offsetof(settings, expected_interval) &&
           key->offset != offsetof(settings, keep_last);
}

static void read_attributes(channel *self) {
    for (xml_node *node = self->file->root->first; node; node = node->next) {
        size_t index = 0;
        if (node->kind != XML_ATTRIBUTE) continue;
        if (WORD_FIND("attribute", node->name, channel_keys, &index)) {
            if (!strstr(ncs_last_error(), "did you mean")) continue;
            xml_report(self->file, omitted, node, "%s", ncs_last_error());
        } else if (!is_attribute(&channel_keys[index])) {
            continue;
        } else if (self->given[index]) {
            xml_report(self->file, problems, node, "%s is given twice; keep one",
                       channel_keys[index].name);
        } else if (read_value(self->file, node, &channel_keys[index], &self->values)) {
            self->given[index] = node;
        }
        node->taken = true;
    }
}

static const xml_node **given(channel *self, const char *name) {
    size_t index = 0;
    while (strcmp(channel_keys[index].name, name)) index++;
    return &self->given[index];
}

/* Resolves the combinations of values that ACS accepts and our loader refuses. */
static void reconcile(channel *self) {
    const xml_node **size = given(self, "MaximumBatchSize");
    if (*size && self->values.maximum_batch_size && !self->values.pacing_interval) {
        xml_report(self->file, omitted, *size,
                   "MaximumBatchSize needs a PacingInterval above 0, or a batch that never fills "
                   "would wait for ever");
        *size = NULL;
    }

    const xml_node *events = *given(self, "EventReliability");
    const xml_node **connection = given(self, "ConnectionReliability");
    if (!events || self->values.event_reliability != RELIABILITY_PERSISTENT) return;
    xml_report(self->file, notes, events,
               "EventReliability is Persistent, so each event will be synced to disk before it is "
               "accepted");
    if (*connection && self->values.connection_reliability == RELIABILITY_BEST_EFFORT) {
        xml_report(self->file, omitted, *connection,
                   "ConnectionReliability cannot be BestEffort when EventReliability is "
                   "Persistent; the channel is persistent");
        *connection = NULL;
    }
}

/* An ACS installation may never have passed these to its service, and here they are in force. */
static void note_discards(channel *self) {
    const settings *values = &self->values;
    const xml_node *timeout = *given(self, "Timeout"),
                   *limit = *given(self, "MaxEventsPerConsumer");
    const xml_node *reject = *given(self, "RejectNewEvents"),
                   *stop = *given(self, "StopTimeSupported");
    if (timeout && values->timeout)
        xml_report(
            self->file, notes, timeout,
            "Timeout is %s, so an event that a consumer has not begun to handle by then will "
            "be discarded",
            format_duration(values->timeout).text);
    if (limit && values->max_events_per_consumer)
        xml_report(self->file, notes, limit,
                   "MaxEventsPerConsumer is %" PRId64
                   ", so events will be discarded for a consumer "
                   "that has more pending",
                   values->max_events_per_consumer);
    if (reject && !values->reject_new_events && values->max_queue_length)
        xml_report(self->file, notes, reject,
                   "RejectNewEvents is false and MaxQueueLength is %" PRId64 ", so events will be "
                   "discarded when the channel has more pending",
                   values->max_queue_length);
    if (stop && values->stop_time_supported)
        xml_report(self->file, notes, stop,
                   "StopTimeSupported is true, so an event that is still pending at its StopTime "
                   "will be discarded");
}

/* Whether the name can be a key under Events. `seen` has the lines of those that are. */
static bool admit_type(xml_file *file, const xml_node *name, json_t *seen) {
    if (name_check_word("type name", name->value)) {
        xml_report(file, omitted, name, "%s", ncs_last_error());
        return false;
    }
    name_key key = name_fold(name->value);
    json_int_t earlier = json_integer_value(json_object_get(seen, key.text));
    if (earlier) {
        xml_report(file, omitted, name, "the type \"%s\" already has its time from line %lld",
                   name->value, earlier);
        return false;
    }
    if (json_object_set_new(seen, key.text, json_integer((json_int_t)name->line)))
        file->job->problems.out_of_memory = true;
    if (!strncmp(name->value, SEQUENCE_PREFIX, strlen(SEQUENCE_PREFIX)))
        xml_report(file, notes, name,
                   "\"%s\" is an IDL sequence; rename it after the message that will hold the list",
                   name->value);
    return true;
}

static void translate_events(xml_file *file, buffer *yaml) {
    xml_node *list = xml_take(file->root, XML_ELEMENT, "Events");
    json_t *seen = json_object();
    for (xml_node *item = NULL; (item = xml_take_entry(list, item));) {
        event_settings event = {.max_process_time = USUAL_PROCESS_TIME};
        const setting *key = event_keys; /* MaxProcessTime, the only one that ACS has */
        const xml_node *attribute = xml_take(item, XML_ATTRIBUTE, key->name);
        if (attribute) read_value(file, attribute, key, &event);
        const xml_node *name = xml_require(file, item, "Name");
        if (!name || !admit_type(file, name, seen)) continue;
        if (json_object_size(seen) == 1) buffer_printf(yaml, "Events:\n");
        buffer_printf(yaml, "  \"%s\":\n", name->value);
        write_value(yaml, "    ", key, &event);
    }
    json_decref(seen);
}

void translate_channel(xml_file *file, buffer *yaml) {
    channel self = {file, .values = settings_default};
    read_attributes(&self);
    reconcile(&self);
    note_discards(&self);
    for (size_t i = 0; channel_keys[i].name; i++) {
        if (self.given[i]) write_value(yaml, "", &channel_keys[i], &self.values);
    }
    translate_events(file, yaml);
}
