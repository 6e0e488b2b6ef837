/* One MCAP file of events, laid out as mcap/format.h says. Start from {0}, and open `writer`. */
#ifndef CLI_RECORD_EVENT_FILE_H
#define CLI_RECORD_EVENT_FILE_H

#include <ncs.h>

#include "base/table.h"
#include "clients/cli/mcap/writer.h"

typedef struct event_file {
    mcap_writer *writer;
    table schemas;                     /* by the type's name */
    table channels;                    /* by the channel's name and the schema */
    const struct file_channel *latest; /* that of the last event */
} event_file;

/* The event's log_time. A service of release 0.1.0 does not tell when it accepted an event. */
static inline int64_t event_log_time(const ncs_event *event) {
    int64_t accepted = ncs_event_accepted(event);
    return accepted ? accepted : ncs_event_time(event);
}

/* The writer must not be full. */
ncs_status event_file_add(event_file *self, const ncs_event *event);

ncs_status event_file_note_loss(event_file *self, const ncs_loss *loss);

/* Closes the writer, and leaves the file zeroed. */
ncs_status event_file_close(event_file *self);

#endif
