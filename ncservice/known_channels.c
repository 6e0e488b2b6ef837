/* The file that lists a service's channels, one name a line. It is never synced, because a
 * returning client also says that its channel was there before. */
#include "ncservice/known_channels.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/table.h"
#include "schemas/frame.h"

typedef struct known_name {
    table_node in_table;
    char name[];
} known_name;

struct known_channels {
    const logger *log;
    FILE *file;
    table earlier;
    char path[PATH_MAX];
};

static ncs_status read_earlier(known_channels *self) {
    char line[256];
    while (fgets(line, sizeof line, self->file)) {
        size_t length = strcspn(line, "\n");
        line[length] = '\0';
        if (known_channels_had(self, line)) continue;
        known_name *added = calloc(1, sizeof *added + length + 1);
        if (!added) return fail_memory();
        memcpy(added->name, line, length + 1);
        if (table_add(&self->earlier, &added->in_table, added, added->name, length)) continue;
        free(added);
        return fail_memory();
    }
    return NCS_OK;
}

static void forget_earlier(known_channels *self) {
    TABLE_EACH (old, &self->earlier, known_name, in_table) {
        table_remove(&self->earlier, &old->in_table);
        free(old);
    }
}

ncs_status known_channels_open(const char *path, const logger *log, known_channels **opened) {
    known_channels *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->log = log;
    snprintf(self->path, sizeof self->path, "%s", path);
    self->file = fopen(path, "a+e");
    ncs_status status = self->file ? read_earlier(self)
                                   : fail(NCS_SYSTEM, "cannot open %s: %s", path, strerror(errno));
    if (status) known_channels_close(&self);
    *opened = self;
    return status;
}

void known_channels_close(known_channels **self) {
    if (!*self) return;
    forget_earlier(*self);
    if ((*self)->file) fclose((*self)->file);
    free(*self);
    *self = NULL;
}

bool known_channels_had(const known_channels *self, const char *channel) {
    known_name *found = table_find_text(&self->earlier, channel);
    return found != NULL;
}

static void flush(known_channels *self) {
    if (self->file && fflush(self->file) == 0) return;
    log_write(self->log, NCS_LOG_WARNING, "cannot write %s: %s", self->path, strerror(errno));
}

void known_channels_add(known_channels *self, const char *channel) {
    if (!self->file || known_channels_had(self, channel)) return;
    fprintf(self->file, "%s\n", channel);
    flush(self);
}

void known_channels_replace(known_channels *self, const buffer *bindings) {
    forget_earlier(self);
    if (self->file) fclose(self->file);
    self->file = fopen(self->path, "we");
    const Ncs__Binding *all = (const void *)bindings->data;
    for (size_t i = 0; self->file && i < bindings->size / sizeof *all; i++)
        fprintf(self->file, "%s\n", all[i].channel);
    flush(self);
}
