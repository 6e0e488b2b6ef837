/* The names of a service's channels, one a line. The file is never synced: without it a returning
 * client still says that its channel was there before. */
#include "ncservice/known_channels.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/table.h"
#include "schemas/frame.h"

typedef struct note {
    table_node in_table;
    char name[];
} note;

struct notes {
    const logger *log;
    FILE *file;
    table earlier;
    char path[PATH_MAX];
};

static ncs_status read_earlier(notes *self) {
    char line[256];
    while (fgets(line, sizeof line, self->file)) {
        size_t length = strcspn(line, "\n");
        line[length] = '\0';
        if (notes_had(self, line)) continue;
        note *added = calloc(1, sizeof *added + length + 1);
        if (!added) return fail_memory();
        memcpy(added->name, line, length + 1);
        if (table_add(&self->earlier, &added->in_table, added, added->name, length)) continue;
        free(added);
        return fail_memory();
    }
    return NCS_OK;
}

static void forget_earlier(notes *self) {
    TABLE_EACH (old, &self->earlier, note, in_table) {
        table_remove(&self->earlier, &old->in_table);
        free(old);
    }
}

ncs_status notes_open(const char *path, const logger *log, notes **opened) {
    notes *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->log = log;
    snprintf(self->path, sizeof self->path, "%s", path);
    self->file = fopen(path, "a+e");
    ncs_status status = self->file ? read_earlier(self)
                                   : fail(NCS_SYSTEM, "cannot open %s: %s", path, strerror(errno));
    if (status) notes_close(&self);
    *opened = self;
    return status;
}

void notes_close(notes **self) {
    if (!*self) return;
    forget_earlier(*self);
    if ((*self)->file) fclose((*self)->file);
    free(*self);
    *self = NULL;
}

bool notes_had(const notes *self, const char *channel) {
    note *found = table_find_text(&self->earlier, channel);
    return found != NULL;
}

static void flush(notes *self) {
    if (self->file && fflush(self->file) == 0) return;
    log_write(self->log, NCS_LOG_WARNING, "cannot write %s: %s", self->path, strerror(errno));
}

void notes_add(notes *self, const char *channel) {
    if (!self->file || notes_had(self, channel)) return;
    fprintf(self->file, "%s\n", channel);
    flush(self);
}

void notes_replace(notes *self, const buffer *bindings) {
    forget_earlier(self);
    if (self->file) fclose(self->file);
    self->file = fopen(self->path, "we");
    const Ncs__Binding *all = (const void *)bindings->data;
    for (size_t i = 0; self->file && i < bindings->size / sizeof *all; i++)
        fprintf(self->file, "%s\n", all[i].channel);
    flush(self);
}
