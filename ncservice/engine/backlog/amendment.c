/* Keeps the records of events that left a queue out of order, until they are written to disk. */
#include "ncservice/engine/backlog/amendment.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/row.h"

typedef struct amendment {
    table_node in_table;
    struct share {
        queue *queue;
        uint64_t position;
    } share;
    entry *entry; /* with a reference; NULL for a damaged batch, of which nothing is left */
    bool written; /* as it stands, in the write under way */
} amendment;

/* Without the memory for it, these events come again after a crash. */
static void amend(queue *owner, uint64_t position, entry *batch) {
    backlog *home = owner->backlog;
    if (!home->keeps_events) return;
    struct share key = {owner, position};
    amendment *found = table_find(&home->amendments, &key, sizeof key);
    if (!found) {
        found = calloc(1, sizeof *found);
        if (!found) return;
        found->share = key;
        if (!table_add(&home->amendments, &found->in_table, found, &found->share, sizeof key)) {
            free(found);
            return;
        }
    }
    if (batch && !found->entry) found->entry = entry_retain(batch);
    found->written = false;
}

void amend_share(queue *owner, entry *batch) {
    amend(owner, batch->position, batch);
}

void amend_lost_share(queue *owner, uint64_t position) {
    amend(owner, position, NULL);
}

static void free_amendment(backlog *home, amendment *old) {
    table_remove(&home->amendments, &old->in_table);
    if (old->entry) entry_release(old->entry);
    free(old);
}

void amendments_forget(const queue *owner) {
    TABLE_EACH (each, &owner->backlog->amendments, amendment, in_table)
        if (each->share.queue == owner) free_amendment(owner->backlog, each);
}

void amendments_collect(backlog *home, buffer *changes) {
    TABLE_EACH (each, &home->amendments, amendment, in_table) {
        row_put_share(changes, each->share.position, each->entry, each->share.queue);
        each->written = true;
    }
}

void amendments_written(backlog *home) {
    TABLE_EACH (each, &home->amendments, amendment, in_table)
        if (each->written) free_amendment(home, each);
}
