/* The file that lists a service's channels, one name a line. It is never synced, because a
 * returning client also says that its channel was there before. */
#include "ncservice/known_channels.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "base/table.h"

/* The file is written anew once it has this many lines more than twice the names that count. */
enum { SPARE_LINES = 256 };

typedef struct known_name {
    table_node in_table;
    bool is_earlier, is_present; /* listed by an earlier run; added by this one */
    char name[];
} known_name;

struct known_channels {
    const logger *log;
    FILE *file; /* NULL if it could not be opened */
    bool failing;
    table names;
    size_t lines;
    char path[PATH_MAX];
};

/* NULL when out of memory. */
static known_name *add_name(known_channels *self, const char *name) {
    size_t length = strlen(name);
    known_name *added = calloc(1, sizeof *added + length + 1);
    if (!added) return NULL;
    memcpy(added->name, name, length + 1);
    if (table_add(&self->names, &added->in_table, added, added->name, length)) return added;
    free(added);
    return NULL;
}

static void remove_name(known_channels *self, known_name *old) {
    table_remove(&self->names, &old->in_table);
    free(old);
}

static ncs_status read_earlier(known_channels *self) {
    char line[256];
    for (; fgets(line, sizeof line, self->file); self->lines++) {
        line[strcspn(line, "\n")] = '\0';
        if (known_channels_had(self, line)) continue;
        known_name *added = add_name(self, line);
        if (!added) return fail_memory();
        added->is_earlier = true;
    }
    return NCS_OK;
}

ncs_status known_channels_open(const char *path, const logger *log, known_channels **opened) {
    known_channels *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->log = log;
    snprintf(self->path, sizeof self->path, "%s", path);
    self->file = fopen(path, "a+e");
    ncs_status status = NCS_OK;
    if (self->file)
        status = read_earlier(self);
    else if (errno != ENOSPC && errno != EDQUOT)
        status = fail(NCS_SYSTEM, "cannot open %s: %s", path, strerror(errno));
    if (status) known_channels_close(&self);
    *opened = self;
    return status;
}

void known_channels_close(known_channels **self) {
    if (!*self) return;
    TABLE_EACH (each, &(*self)->names, known_name, in_table) remove_name(*self, each);
    if ((*self)->file) fclose((*self)->file);
    free(*self);
    *self = NULL;
}

bool known_channels_had(const known_channels *self, const char *channel) {
    const known_name *found = table_find_text(&self->names, channel);
    return found && found->is_earlier;
}

void known_channels_each(const known_channels *self, void (*visit)(void *user, const char *channel),
                         void *user) {
    TABLE_EACH (each, &self->names, known_name, in_table) visit(user, each->name);
}

static void flush(known_channels *self) {
    bool failed = !self->file || fflush(self->file) != 0;
    if (failed && !self->failing)
        log_write(self->log, NCS_LOG_WARNING, "cannot write %s: %s", self->path, strerror(errno));
    self->failing = failed;
}

static void rewrite(known_channels *self) {
    if (self->file) fclose(self->file);
    self->file = fopen(self->path, "we");
    self->lines = table_count(&self->names);
    TABLE_EACH (each, &self->names, known_name, in_table)
        if (self->file) fprintf(self->file, "%s\n", each->name);
    flush(self);
}

void known_channels_add(known_channels *self, const char *channel) {
    known_name *found = table_find_text(&self->names, channel);
    if (!found) {
        if (self->file) fprintf(self->file, "%s\n", channel);
        self->lines++;
        flush(self);
        found = add_name(self, channel);
    }
    if (found) found->is_present = true;
}

void known_channels_remove(known_channels *self, const char *channel) {
    known_name *found = table_find_text(&self->names, channel);
    if (found) remove_name(self, found);
    if (self->lines > 2 * table_count(&self->names) + SPARE_LINES) rewrite(self);
}

void known_channels_forget_earlier(known_channels *self) {
    TABLE_EACH (each, &self->names, known_name, in_table) {
        each->is_earlier = false;
        if (!each->is_present) remove_name(self, each);
    }
    rewrite(self);
}
