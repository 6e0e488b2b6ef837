/* Scans. etcd counts all the keys of a range, whatever the limit, so paging through a backlog would
 * take quadratic time. Each page is therefore asked of a window of ids, which widens while it finds
 * too few. */
#include "ncservice/etcd/scan.h"

#include <stdlib.h>

#include "base/macros.h"

void scan_free(scan *self) {
    for (size_t i = 0; i < self->count; i++) buffer_free(&self->heads[i].record);
    free(self->heads);
    self->heads = NULL;
    self->count = 0;
}

void scan_ask(const scan *self, txn_client *in, size_t limit) {
    txn_range(in, layout_head(self->rest.from).text, layout_head(self->rest.until).text, limit);
}

ncs_status scan_take(scan *self, const txn_client *in, const json_t *answer, size_t range) {
    bool more = false;
    const json_t *found = txn_found(answer, range, &more);
    scan_free(self);
    self->heads = calloc(json_array_size(found) + 1, sizeof *self->heads);
    if (!self->heads) return fail_memory();
    for (size_t i = 0; i < json_array_size(found); i++) {
        head *each = &self->heads[self->count++];
        ncs_status status = txn_take(in, json_array_get(found, i), &each->key, NULL, &each->record);
        if (status) return status;
        each->record_size = layout_record_size(&each->key, &each->record);
        self->rest.from = key_after(each->key);
    }
    if (!more) self->rest.from = self->rest.until;
    return NCS_OK;
}

ncs_status scan_next(scan *self, txn_client *in, size_t limit) {
    static const uint64_t windows[] = {1 << 15, 1 << 19, 1 << 23, UINT64_MAX};
    storage_key until = self->rest.until;
    uint64_t window = windows[self->widenings];
    if (until.kind == STORAGE_BATCH && until.id - self->rest.from.id > window)
        self->rest.until.id = self->rest.from.id + window;
    json_t *answer = NULL;
    scan_ask(self, in, limit);
    ncs_status status = txn_read(in, &answer);
    if (!status) status = scan_take(self, in, answer, 0);
    json_decref(answer);
    self->widenings = scan_is_over(self) ? MIN(self->widenings + 1, COUNT_OF(windows) - 1) : 0;
    self->rest.until = until;
    return status;
}
