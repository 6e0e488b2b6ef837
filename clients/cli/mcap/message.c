/* Reads what format.h adds to a message to make it an event. */
#include "clients/cli/mcap/message.h"

#include "clients/cli/mcap/format.h"

static bool read_property(fields *from, char **room, ncs_property *property) {
    property->name = fields_copy(fields_sized(from), room);
    property->kind = (ncs_kind)fields_number(from, 1);
    switch (property->kind) {
    case NCS_BOOLEAN:
        property->value.boolean = fields_number(from, 1);
        break;
    case NCS_STRING:
        property->value.string = fields_copy(fields_sized(from), room);
        break;
    case NCS_INTEGER:
    case NCS_REAL: /* the two share their 8 bytes */
        property->value.integer = (int64_t)fields_number(from, 8);
        break;
    default:
        return false;
    }
    return !from->failed;
}

static bool read_properties(fields array, char **room, ncs_property *items, size_t *count) {
    while (array.size) {
        if (*count == MCAP_MAX_PROPERTIES || !read_property(&array, room, &items[(*count)++]))
            return false;
    }
    return !array.failed;
}

ncs_status mcap_message_describe(mcap_message *self, const fields *envelope) {
    ncs_publish_options *options = &self->options;
    *options = (ncs_publish_options){.size = sizeof *options,
                                     .domain = self->channel->domain,
                                     .name = self->channel->name,
                                     .header = self->header,
                                     .data = self->data};
    self->supplier = self->channel->supplier;
    self->is_request = false;
    if (!envelope || !self->channel->domain) return NCS_OK;

    fields rest = *envelope;
    self->strings.size = 0;
    char *room = (char *)buffer_extend(&self->strings, rest.size + 1);
    if (!room) return fail_memory();
    self->is_request = fields_number(&rest, 1) & MCAP_FLAG_REQUEST;
    options->domain = fields_copy(fields_sized(&rest), &room);
    options->name = fields_copy(fields_sized(&rest), &room);
    self->supplier = fields_copy(fields_sized(&rest), &room);
    bool sound =
        read_properties(fields_sized(&rest), &room, self->header, &options->header_count) &&
        read_properties(fields_sized(&rest), &room, self->data, &options->data_count);
    return sound ? NCS_OK : NCS_INVALID;
}
