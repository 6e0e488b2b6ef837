/* Reading the options of a publish call. */
#include "clients/c/supplier/outgoing.h"

/* Reading a date needs timegm, which locks the C library's time zone. */
static ncs_status check_no_dates(const ncs_publish_options *options) {
    for (size_t i = 0; options->header && i < MIN(options->header_count, MAX_PROPERTIES); i++) {
        const ncs_property *each = &options->header[i];
        if (each->kind == NCS_STRING && each->name &&
            envelope_header_kind(each->name) == HEADER_IS_TIME)
            return fail(NCS_INVALID, "a real-time supplier takes %s as nanoseconds since 1970 UTC",
                        each->name);
    }
    return NCS_OK;
}

ncs_status outgoing_read_options(outgoing_event *self, const ncs_publish_options *given,
                                 envelope_draft *room, bool realtime) {
    ncs_publish_options options = {0};
    ncs_status status = options_read(&options, sizeof options, given);
    if (!status && realtime) status = check_no_dates(&options);
    if (status) return status;
    if (options.domain) self->domain = options.domain;
    self->envelope = room;
    self->number = options.number;
    return envelope_draft_from(&options, room, &self->envelope_size);
}
