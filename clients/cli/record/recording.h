/* A recording is one file of events, or a series of numbered files if it rotates. One thread at a
 * time may use it. Zero it, set the first three members, and open it. */
#ifndef CLI_RECORD_RECORDING_H
#define CLI_RECORD_RECORDING_H

#include <limits.h>

#include "base/clock.h"
#include "clients/cli/record/event_file.h"

/* How long an event may wait in memory, where the end of the process would lose it. */
#define RECORDING_FLUSH_INTERVAL (750 * MILLISECOND)

typedef struct recording {
    const char *output;   /* the path as the user gave it */
    uint64_t max_size;    /* of each file; 0 for no limit */
    int64_t max_duration; /* likewise */

    event_file file; /* closed between a rotation and the next event */
    char path[PATH_MAX];
    uint64_t number;        /* in the name of the present file, or 0 if it has none */
    bool has_events;        /* the present file has */
    int64_t last_log_time;  /* the latest that belongs in the present file */
    int64_t close_time;     /* on the steady clock, when it ends even if no event comes */
    uint64_t files, events; /* in all */
    uint64_t losses;
    bool has_begun;
    bool is_cut;          /* a file could not be completed */
    uint64_t closed_size; /* of the earlier files */
} recording;

/* Creates the first file. NCS_CONFLICT if it does not rotate, and the output exists. */
ncs_status recording_open(recording *self);

/* Prints "ready". */
void recording_begin(recording *self);

/* Redraws the line on the terminal, if that is due. */
void recording_show_progress(const recording *self);

ncs_status recording_add(recording *self, const ncs_event *event);

/* Also warns of it on standard error. */
ncs_status recording_note_loss(recording *self, const ncs_loss *loss);

/* Writes all that was added, and with `sync` waits until it is on the disk. */
ncs_status recording_flush(recording *self, bool sync);

/* Closes the present file if it has lasted `max_duration`. */
ncs_status recording_check_age(recording *self);

/* The bytes in all its files. */
uint64_t recording_size(const recording *self);

/* Completes and syncs the present file, if there is one. */
ncs_status recording_close(recording *self);

#endif
