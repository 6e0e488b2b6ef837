/* Names the files of a recording, and decides when the next one begins. */
#include "clients/cli/record/recording.h"

#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/macros.h"
#include "base/units.h"
#include "clients/cli/support/command.h"
#include "clients/cli/support/progress.h"

static const char *file_name_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The number goes before this, as in night-000001.mcap. */
static const char *ending_of(const char *path) {
    const char *name = file_name_of(path), *dot = strrchr(name, '.');
    return dot && dot != name ? dot : name + strlen(name);
}

/* A series goes on after its highest number, so its names stay in order when old files go. */
static uint64_t highest_number(const char *output) {
    const char *name = file_name_of(output), *ending = ending_of(output);
    size_t stem = (size_t)(ending - name);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", output);
    DIR *folder = opendir(dirname(path));
    uint64_t highest = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *found = entry->d_name;
        if (strncmp(found, name, stem) != 0 || found[stem] != '-' ||
            !isdigit((unsigned char)found[stem + 1]))
            continue;
        char *end = NULL;
        uint64_t number = strtoull(found + stem + 1, &end, 10);
        if (number < INT64_MAX && strcmp(end, ending) == 0) highest = MAX(highest, number);
    }
    if (folder) closedir(folder);
    return highest;
}

static ncs_status open_file(recording *self) {
    const char *ending = ending_of(self->output);
    char number[24] = "";
    if (self->number) snprintf(number, sizeof number, "-%06" PRIu64, self->number);
    if (snprintf(self->path, sizeof self->path, "%.*s%s%s", (int)(ending - self->output),
                 self->output, number, ending) >= (int)sizeof self->path)
        return fail(NCS_INVALID, "the path %.60s... is too long", self->output);
    ncs_status status = mcap_writer_open(self->path, &self->file.writer);
    self->files += !status;
    return status;
}

static ncs_status open_numbered_file(recording *self) {
    if (!self->number) self->number = highest_number(self->output);
    ncs_status status = NCS_CONFLICT;
    while (status == NCS_CONFLICT) {
        self->number++;
        status = open_file(self);
    }
    return status;
}

ncs_status recording_open(recording *self) {
    if (self->max_size || self->max_duration) return open_numbered_file(self);
    ncs_status status = open_file(self);
    if (status != NCS_CONFLICT) return status;
    return fail(status, "%s, and nothing is overwritten; give another name", ncs_last_error());
}

void recording_begin(recording *self) {
    self->has_begun = true;
    fputs("ready\n", stderr);
}

void recording_show_progress(const recording *self) {
    if (!self->has_begun || !progress_is_due()) return;
    progress_show("%" PRIu64 " event%s, %s%s, in %s", self->events, plural(self->events),
                  format_size(recording_size(self)).text, self->losses ? ", with losses" : "",
                  file_name_of(self->path));
}

/* Closes the present file if an event of this time does not belong in it. Only a chunk that is
 * written shows how well it compresses, so chunks get smaller as a file nears its size. */
static ncs_status rotate_for(recording *self, int64_t log_time) {
    mcap_writer *writer = self->file.writer;
    if (log_time > self->last_log_time || mcap_writer_is_full(writer)) return recording_close(self);
    if (!self->max_size ||
        mcap_writer_size(writer) + mcap_writer_unwritten(writer) < self->max_size)
        return NCS_OK;
    ncs_status status = mcap_writer_flush(writer);
    return status || mcap_writer_size(writer) < self->max_size ? status : recording_close(self);
}

ncs_status recording_add(recording *self, const ncs_event *event) {
    int64_t log_time = event_log_time(event);
    ncs_status status = self->has_events ? rotate_for(self, log_time) : NCS_OK;
    if (!status && !self->file.writer) status = open_numbered_file(self);
    if (status) return status;
    if (!self->has_events) {
        int64_t duration = self->max_duration;
        self->has_events = true;
        self->last_log_time = duration ? clock_after(log_time, duration - 1) : NEVER;
        self->close_time = duration ? clock_after(clock_steady(), duration) : NEVER;
    }
    status = event_file_add(&self->file, event);
    self->events += !status;
    return status;
}

ncs_status recording_note_loss(recording *self, const ncs_loss *loss) {
    command_say("warning: %s", loss->message);
    self->losses++;
    ncs_status status = self->file.writer ? NCS_OK : open_numbered_file(self);
    return status ? status : event_file_note_loss(&self->file, loss);
}

ncs_status recording_flush(recording *self, bool sync) {
    if (!self->file.writer) return NCS_OK;
    return sync ? mcap_writer_sync(self->file.writer) : mcap_writer_flush(self->file.writer);
}

ncs_status recording_check_age(recording *self) {
    return self->has_events && clock_steady() >= self->close_time ? recording_close(self) : NCS_OK;
}

uint64_t recording_size(const recording *self) {
    return self->closed_size + (self->file.writer ? mcap_writer_size(self->file.writer) : 0);
}

ncs_status recording_close(recording *self) {
    if (!self->file.writer) return NCS_OK;
    self->has_events = false;
    ncs_status status = event_file_close(&self->file);
    self->is_cut |= status != NCS_OK;
    struct stat closed;
    if (stat(self->path, &closed) == 0) self->closed_size += (uint64_t)closed.st_size;
    return status;
}
