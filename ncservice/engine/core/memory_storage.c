/* Rows in a skip list, so that finding, adding and erasing one take O(log n) wherever it lies. */
#include "ncservice/engine/core/memory_storage.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "base/table.h"

/* Each level links a quarter of the rows of the one below. */
enum { LEVELS = 16 };
/* About what a row's node and the headers of its blobs take. */
enum { ROW_OVERHEAD = 200 };

/* A channel's share. It lasts while a node refers to it. */
typedef struct account {
    table_node in_storage;
    uint64_t channel, used;
    size_t nodes;
} account;

typedef struct node {
    storage_row row;
    account *account;
    size_t height;
    struct node *next[];
} node;

typedef struct memory_storage {
    storage base;
    list jobs;
    table accounts;
    node *first[LEVELS];
    uint64_t used;
    unsigned seed;
} memory_storage;

static memory_storage *self_of(storage *base) {
    return OWNER_OF(base, memory_storage, base);
}

static size_t size_of(const storage_row *row) {
    return row->value->size + (row->payload ? row->payload->size : 0);
}

/* Nodes */

static account *open_account(memory_storage *self, uint64_t channel) {
    account *found = table_find(&self->accounts, &channel, sizeof channel);
    if (found) return found;
    account *added = calloc(1, sizeof *added);
    if (!added) return NULL;
    added->channel = channel;
    if (table_add(&self->accounts, &added->in_storage, added, &added->channel, sizeof channel))
        return added;
    free(added);
    return NULL;
}

/* A row in shared memory would keep a supplier's buffer and its descriptor, so it is copied. */
static blob *keep(blob *bytes) {
    return bytes->shared ? blob_copy(bytes->data, bytes->size) : blob_retain(bytes);
}

/* It counts as used, but is not yet in the list. NULL when out of memory. */
static node *new_node(memory_storage *self, const storage_row *row) {
    size_t height = 1;
    while (height < LEVELS && rand_r(&self->seed) % 4 == 0) height++;
    node *added = calloc(1, sizeof *added + height * sizeof(node *));
    blob *payload = row->payload ? keep(row->payload) : NULL;
    account *owner =
        added && (payload || !row->payload) ? open_account(self, row->key.channel) : NULL;
    if (!owner) {
        blob_release(payload);
        free(added);
        return NULL;
    }
    added->row =
        (storage_row){.key = row->key, .value = blob_retain(row->value), .payload = payload};
    added->account = owner;
    added->height = height;
    owner->nodes++;
    owner->used += size_of(row) + ROW_OVERHEAD;
    self->used += size_of(row) + ROW_OVERHEAD;
    return added;
}

static void free_node(memory_storage *self, node *old) {
    account *owner = old->account;
    owner->used -= size_of(&old->row) + ROW_OVERHEAD;
    self->used -= size_of(&old->row) + ROW_OVERHEAD;
    if (!--owner->nodes) {
        table_remove(&self->accounts, &owner->in_storage);
        free(owner);
    }
    blob_release(old->row.value);
    blob_release(old->row.payload);
    free(old);
}

static void free_chain(memory_storage *self, node *first) {
    for (node *next; first; first = next) {
        next = first->next[0];
        free_node(self, first);
    }
}

/* The list */

static bool is_before(const node *one, storage_key other) {
    if (!one) return false;
    const storage_key *key = &one->row.key;
    if (key->channel != other.channel) return key->channel < other.channel;
    if (key->kind != other.kind) return key->kind < other.kind;
    return key->id != other.id ? key->id < other.id : key->part < other.part;
}

/* Finds, at each level, the link to the first node that is not before the key. */
static void seek(memory_storage *self, storage_key key, node **links[LEVELS]) {
    node **next = self->first;
    for (size_t level = LEVELS; level--;) {
        while (is_before(next[level], key)) next = next[level]->next;
        links[level] = &next[level];
    }
}

/* Puts `added`, or nothing, in place of the rows from one key to just before the other. */
static void replace(memory_storage *self, storage_key from, storage_key until, node *added) {
    node **links[LEVELS];
    seek(self, from, links);
    for (node *old; is_before(old = *links[0], until);) {
        *links[0] = old->next[0];
        for (size_t level = 1; level < old->height; level++) *links[level] = old->next[level];
        free_node(self, old);
    }
    for (size_t level = 0; added && level < added->height; level++) {
        added->next[level] = *links[level];
        *links[level] = added;
    }
}

/* Jobs */

static ncs_status write_rows(memory_storage *self, const storage_job *job) {
    /* Every node is made first, so that a write is whole or changes nothing. */
    node *made = NULL, **end = &made;
    for (size_t i = 0; i < job->change_count; i++) {
        if (!job->changes[i].row.value) continue;
        if (!(*end = new_node(self, &job->changes[i].row))) {
            free_chain(self, made);
            return fail_memory();
        }
        end = &(*end)->next[0];
    }
    for (size_t i = 0; i < job->change_count; i++) {
        const storage_change *change = &job->changes[i];
        storage_key from = change->row.key, until = from;
        node *added = change->row.value ? made : NULL;
        if (added) {
            made = added->next[0];
            until.part++;
        } else if (from.kind == STORAGE_ANY) {
            from = (storage_key){.channel = from.channel};
            until = (storage_key){.channel = from.channel + 1};
        } else {
            from.part = until.part = 0;
            until.id = change->until;
        }
        replace(self, from, until, added);
    }
    return NCS_OK;
}

static ncs_status read_rows(memory_storage *self, storage_job *job) {
    storage_key from = {job->from.channel, job->from.kind, job->from.id, 0}, until = from;
    until.id = job->until;
    node **links[LEVELS];
    seek(self, from, links);
    const node *each = *links[0];
    buffer found = {0};
    size_t ids = 0, bytes = 0;
    for (uint64_t last = UINT64_MAX; is_before(each, until); each = each->next[0]) {
        storage_row row = each->row;
        if (row.key.id != last && (ids++ >= job->max_ids || bytes >= job->max_bytes)) break;
        last = row.key.id;
        if (job->only_values) row.payload = NULL;
        bytes += size_of(&row);
        buffer_append(&found, &row, sizeof row);
        if (found.failed) break;
        blob_retain(row.value);
        if (row.payload) blob_retain(row.payload);
    }
    job->rows = (storage_row *)(void *)found.data;
    job->row_count = found.size / sizeof *job->rows;
    job->complete = !is_before(each, until);
    return found.failed ? fail_memory() : NCS_OK;
}

storage_job *memory_storage_work(storage *base) {
    memory_storage *self = self_of(base);
    storage_job *job = LIST_POP(&self->jobs, storage_job, link);
    if (!job) return NULL;
    job->outcome = failure_keep(job->change_count ? write_rows(self, job) : read_rows(self, job));
    job->used = self->used;
    return job;
}

static void submit(storage *base, storage_job *job) {
    list_append(&self_of(base)->jobs, &job->link);
}

static uint64_t used_by(storage *base, uint64_t channel) {
    const account *found = table_find(&self_of(base)->accounts, &channel, sizeof channel);
    return found ? found->used : 0;
}

storage *memory_storage_new(void) {
    memory_storage *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    self->base = (storage){.submit = submit, .used_by = used_by};
    list_init(&self->jobs);
    return &self->base;
}

void memory_storage_free(storage *base) {
    if (!base) return;
    memory_storage *self = self_of(base);
    free_chain(self, self->first[0]);
    free(self);
}
