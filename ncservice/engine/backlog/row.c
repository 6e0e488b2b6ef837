/* Encodes and checks the stored form of a batch, and of the list of its events that each queue is
 * owed. */
#include "ncservice/engine/backlog/row.h"

#include <stdlib.h>
#include <string.h>

#include "ncservice/engine/core/stored_message.h"

/* With `only`, of that queue alone. The result borrows from `triples`. */
static Ncs__StoredShares shares_of(const entry *batch, const queue *only, buffer *triples) {
    LIST_EACH (each, &batch->claims, claim, in_entry) {
        if (only && each->queue != only) continue;
        uint64_t triple[3] = {each->queue->id, each->events.first, each->events.count};
        uint64_t *last =
            triples->size ? (uint64_t *)(void *)(triples->data + triples->size) - 3 : NULL;
        if (last && last[0] == triple[0] && last[1] + last[2] == triple[1])
            last[2] += triple[2];
        else
            buffer_append(triples, triple, sizeof triple);
    }
    Ncs__StoredShares shares = NCS__STORED_SHARES__INIT;
    shares.triples = (uint64_t *)(void *)triples->data;
    shares.n_triples = triples->size / sizeof(uint64_t);
    return shares;
}

void row_put_batch(buffer *changes, storage_key key, const entry *batch) {
    buffer triples = {0};
    Ncs__StoredShares shares = shares_of(batch, NULL, &triples);
    Ncs__StoredBatch head = NCS__STORED_BATCH__INIT;
    Ncs__Source supplier;
    changes->failed |= !source_describe_for_row(batch->source, batch->frame, &supplier);
    head.supplier = &supplier;
    head.resent = batch->resent;
    head.count = batch->count;
    head.position = batch->position;
    head.utc = batch->accepted.utc;
    head.steady = batch->accepted.steady;
    head.run = batch->source->backlog->service->first_session;
    head.priority = batch->defaults.priority;
    head.timeout = batch->defaults.timeout;
    head.repeat = batch->repeat;
    head.original = batch->original;
    head.shares = &shares;
    changes->failed |= triples.failed;
    changes_put(changes, key, &head.base, batch->frame);
    free(supplier.offers);
    buffer_free(&triples);
}

blob *row_pack_share(const entry *batch, const queue *owner) {
    buffer triples = {0}, tries = {0};
    Ncs__StoredShares shares = NCS__STORED_SHARES__INIT;
    if (batch) {
        shares = shares_of(batch, owner, &triples);
        LIST_EACH (each, &batch->claims, claim, in_entry) {
            uint32_t triple[3] = {each->events.first, each->events.count, each->failures};
            if (each->queue == owner && each->redelivered)
                buffer_append(&tries, triple, sizeof triple);
        }
    }
    shares.tries = (uint32_t *)(void *)tries.data;
    shares.n_tries = tries.size / sizeof(uint32_t);
    shares.rewinds = owner->rewinds;
    bool failed = triples.failed || tries.failed;
    blob *packed = failed ? NULL : blob_new(ncs__stored_shares__get_packed_size(&shares));
    if (packed) ncs__stored_shares__pack(&shares, packed->data);
    buffer_free(&triples);
    buffer_free(&tries);
    return packed;
}

ncs_status row_read_batch(const storage_row *row, Ncs__StoredBatch **head) {
    *head = NULL;
    if (!row->value) return fail(NCS_INVALID, "its checksum is wrong");
    ncs_status status = NCS_OK;
    *head = stored_message_unpack(&ncs__stored_batch__descriptor, row->value->data,
                                  row->value->size, &status);
    if (status || ((*head)->count && (*head)->count <= BATCH_MAX_EVENTS)) return status;
    ncs__stored_batch__free_unpacked(*head, NULL);
    *head = NULL;
    return fail(NCS_INVALID, "it is malformed");
}

uint32_t row_mark_share(const Ncs__StoredShares *shares, const queue *owner, uint32_t first,
                        uint32_t count, bool *wanted) {
    uint32_t marked = 0;
    memset(wanted, false, count);
    for (size_t i = 0; shares && i + 2 < shares->n_triples; i += 3) {
        const uint64_t *triple = &shares->triples[i];
        if (triple[0] != owner->id) continue;
        uint64_t from = MAX(triple[1], first), until = MIN(triple[1] + triple[2], count);
        if (from >= until) continue;
        memset(wanted + from, true, until - from);
        marked += (uint32_t)(until - from);
    }
    return marked;
}

ncs_status row_check(const source *from, const blob *frame, size_t count, batch_map *map) {
    if (!frame) return fail(NCS_INVALID, "its checksum is wrong");
    if (batch_scan(frame, map)) return NCS_INVALID;
    if (map->header.count != count || !source_has_offers(from, map, false))
        return fail(NCS_INVALID, "it does not fit the description of its supplier");
    return NCS_OK;
}

static ncs_status open_source(backlog *home, const Ncs__StoredBatch *head, source **from) {
    if (head->supplier) return source_from_row(home, head->supplier, from);
    source *named = source_numbered(home, head->source);
    if (!named || !named->named_by_rows)
        return fail(NCS_INVALID, "the record of its supplier is lost");
    *from = source_retain(named);
    return NCS_OK;
}

static void restore_facts(entry *batch, const Ncs__StoredBatch *head) {
    source *from = batch->source;
    const runtime *service = from->backlog->service;
    if (from->finished) from->settled = MAX(from->settled, batch->last_sequence);
    /* Only the date connects one run of the service with the next. */
    int64_t age = MAX(0, service->now.utc - head->utc);
    batch->accepted = (moment){
        head->run == service->first_session ? head->steady : service->now.steady - age, head->utc};
    batch->defaults = (qos_defaults){head->priority, head->timeout};
    batch->repeat = head->repeat;
    batch->original = head->original;
    batch->resent = head->resent;
}

ncs_status row_to_entry(backlog *home, const Ncs__StoredBatch *head, blob *frame, batch_map *map,
                        entry **made) {
    source *from = NULL;
    ncs_status status = open_source(home, head, &from);
    if (status) return status;
    status = row_check(from, frame, head->count, map);
    *made = status ? NULL : entry_new(from, frame, map, head->position);
    source_release(from);
    if (*made) restore_facts(*made, head);
    return status || *made ? status : fail_memory();
}
