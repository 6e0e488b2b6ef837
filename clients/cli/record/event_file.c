/* Turns events and losses into the records of an MCAP file. */
#include "clients/cli/record/event_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/name.h"
#include "base/text.h"
#include "clients/cli/mcap/encoding.h"
#include "clients/cli/support/command.h"
#include "schemas/type.h"

typedef struct file_schema {
    ncs_type *type;
    uint16_t id;
    bool is_opaque;
    struct file_schema *other_version; /* with the same name; only the first is in the table */
    table_node in_table;
} file_schema;

typedef struct file_channel {
    const file_schema *schema;
    uint16_t id;
    const char *topic, *domain, *name, *supplier; /* in `text` */
    table_node in_table;
    char text[]; /* starts with the key, which is the schema's id and the topic */
} file_channel;

/* Other readers refuse a file with a string that is not UTF-8. */
static const char *valid_or_empty(const char *text) {
    return text && text_is_utf8(text, strlen(text)) ? text : "";
}

/* Schemas and channels */

static ncs_status write_schema(event_file *self, file_schema *schema) {
    void *set = NULL;
    size_t size = 0;
    ncs_status status = ncs_type_has_schema(schema->type)
                            ? ncs_type_to_descriptor_set(schema->type, &set, &size)
                            : NCS_OK;
    if (status == NCS_NO_MEMORY) return status;
    /* One supplier's odd schema must not end the recording of all the others. */
    if (status) command_say("warning: %s; it is recorded as opaque", ncs_last_error());
    schema->is_opaque = !set;
    schema->id = mcap_writer_add_schema(self->writer, ncs_type_name(schema->type),
                                        set ? MCAP_PROTOBUF : "", set, size);
    ncs_free(set);
    return NCS_OK;
}

static ncs_status find_schema(event_file *self, const ncs_type *type, const file_schema **found) {
    const char *name = ncs_type_name(type);
    file_schema *first = table_find_text(&self->schemas, name);
    for (*found = first; *found; *found = (*found)->other_version)
        if (type_equal((*found)->type, type)) return NCS_OK;

    file_schema *made = calloc(1, sizeof *made);
    if (!made ||
        (!first && !table_add(&self->schemas, &made->in_table, made, name, strlen(name)))) {
        free(made);
        return fail_memory();
    }
    made->type = ncs_type_retain(type);
    if (first) {
        made->other_version = first->other_version;
        first->other_version = made;
    }
    *found = made;
    return write_schema(self, made);
}

static ncs_status add_channel(event_file *self, const ncs_event *event, const file_schema *schema) {
    const char *topic = ncs_event_channel(event), *domain = valid_or_empty(ncs_event_domain(event));
    const char *name = valid_or_empty(ncs_event_name(event));
    const char *supplier = valid_or_empty(ncs_event_supplier(event));
    size_t key_size = sizeof schema->id + strlen(topic);
    file_channel *made =
        calloc(1, sizeof *made + key_size + strlen(domain) + strlen(name) + strlen(supplier) + 4);
    if (!made) return fail_memory();
    char *at = mempcpy(made->text, &schema->id, sizeof schema->id);
    made->topic = at;
    made->domain = at = stpcpy(at, topic) + 1;
    made->name = at = stpcpy(at, domain) + 1;
    made->supplier = at = stpcpy(at, name) + 1;
    stpcpy(at, supplier);
    if (!table_add(&self->channels, &made->in_table, made, made->text, key_size)) {
        free(made);
        return fail_memory();
    }
    const char *metadata[] = {MCAP_KEY_DOMAIN,   domain,   MCAP_KEY_NAME, name,
                              MCAP_KEY_SUPPLIER, supplier, NULL};
    made->schema = schema;
    made->id = mcap_writer_add_channel(self->writer, schema->id, topic,
                                       schema->is_opaque ? MCAP_OPAQUE : MCAP_PROTOBUF, metadata);
    self->latest = made;
    return NCS_OK;
}

/* Makes `latest` the event's channel. */
static ncs_status choose_channel(event_file *self, const ncs_event *event) {
    const ncs_type *type = ncs_event_type(event);
    const char *topic = ncs_event_channel(event);
    const file_schema *schema = self->latest ? self->latest->schema : NULL;
    if (!schema || (schema->type != type && !type_equal(schema->type, type))) {
        ncs_status status = find_schema(self, type, &schema);
        if (status) return status;
    } else if (strcmp(self->latest->topic, topic) == 0) {
        return NCS_OK;
    }
    char key[sizeof schema->id + NAME_MAX_CHANNEL];
    size_t length = strnlen(topic, NAME_MAX_CHANNEL);
    memcpy(mempcpy(key, &schema->id, sizeof schema->id), topic, length);
    self->latest = table_find(&self->channels, key, sizeof schema->id + length);
    return self->latest ? NCS_OK : add_channel(self, event, schema);
}

/* Events */

static void put_properties(buffer *out, const ncs_property *all, size_t count) {
    size_t begun = mcap_begin_array(out);
    for (size_t i = 0; i < count; i++) {
        mcap_put_string(out, all[i].name);
        mcap_put_number(out, all[i].kind, 1);
        if (all[i].kind == NCS_STRING)
            mcap_put_string(out, all[i].value.string);
        else if (all[i].kind == NCS_BOOLEAN)
            mcap_put_number(out, all[i].value.boolean, 1);
        else /* through the union, this is also the bits of a real */
            mcap_put_number(out, (uint64_t)all[i].value.integer, 8);
    }
    mcap_end_array(out, begun);
}

/* Puts nothing for an event that its channel's metadata describes in full. */
static void put_envelope(buffer *out, const ncs_event *event, const file_channel *usual) {
    size_t header_count = 0, data_count = 0;
    const ncs_property *header = ncs_event_header(event, &header_count);
    const ncs_property *data = ncs_event_data(event, &data_count);
    const char *domain = ncs_event_domain(event), *name = ncs_event_name(event);
    const char *supplier = ncs_event_supplier(event);
    bool is_request = ncs_event_is_request(event);
    if (!header_count && !data_count && !is_request && !strcmp(supplier, usual->supplier) &&
        !strcmp(name, usual->name) && !strcmp(domain, usual->domain))
        return;
    size_t begun = mcap_begin_record(out, MCAP_ENVELOPE);
    mcap_put_number(out, is_request ? MCAP_FLAG_REQUEST : 0, 1);
    mcap_put_string(out, domain);
    mcap_put_string(out, name);
    mcap_put_string(out, supplier);
    put_properties(out, header, header_count);
    put_properties(out, data, data_count);
    mcap_end_record(out, begun);
}

ncs_status event_file_add(event_file *self, const ncs_event *event) {
    ncs_status status = choose_channel(self, event);
    if (status) return status;
    put_envelope(mcap_writer_chunk(self->writer), event, self->latest);
    mcap_outgoing message = {.channel = self->latest->id,
                             .sequence = (uint32_t)ncs_event_count(event),
                             .log_time = (uint64_t)event_log_time(event),
                             .publish_time = (uint64_t)ncs_event_time(event)};
    message.data = ncs_event_bytes(event, &message.size);
    return mcap_writer_add_message(self->writer, &message);
}

ncs_status event_file_note_loss(event_file *self, const ncs_loss *loss) {
    char count[24] = "unknown", time[24];
    if (loss->count) snprintf(count, sizeof count, "%" PRIu64, loss->count);
    snprintf(time, sizeof time, "%" PRId64, clock_utc());
    const char *metadata[] = {"channel", valid_or_empty(loss->channel),
                              "reason",  ncs_loss_reason_name(loss->reason),
                              "count",   count,
                              "time",    time,
                              "message", valid_or_empty(loss->message),
                              NULL};
    return mcap_writer_add_metadata(self->writer, MCAP_LOSS, metadata);
}

ncs_status event_file_close(event_file *self) {
    TABLE_EACH (channel, &self->channels, file_channel, in_table) {
        table_remove(&self->channels, &channel->in_table);
        free(channel);
    }
    TABLE_EACH (first, &self->schemas, file_schema, in_table) {
        table_remove(&self->schemas, &first->in_table);
        for (file_schema *schema = first, *next; schema; schema = next) {
            next = schema->other_version;
            ncs_type_release(&schema->type);
            free(schema);
        }
    }
    self->latest = NULL;
    return mcap_writer_close(&self->writer);
}
