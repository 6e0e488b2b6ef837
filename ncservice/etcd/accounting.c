/* Storing and loading accounts, and counting rows where there is no account to load. */
#include "ncservice/etcd/accounting.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ncservice/etcd/scan.h"
#include "ncservice/store/checksum.h"

/* The second is the first name after all of the accounts'. */
#define ACCOUNT_KEYS "accounts/"
#define ACCOUNT_KEYS_END "accounts0"

enum { SUM_SIZE = 8, ACCOUNTS_PER_STEP = 100 };

static key_name name_of(uint64_t channel) {
    key_name name;
    snprintf(name.text, sizeof name.text, ACCOUNT_KEYS "%016" PRIx64, channel);
    return name;
}

static uint64_t sum_of(uint64_t channel, const uint8_t *record, size_t size) {
    return htole64(
        (uint64_t)checksum_of(&(storage_key){.channel = channel}, CHECKSUM_VALUE, record, size));
}

/* Storing */

static void save(const account *changed, intent *out) {
    if (account_is_empty(changed)) {
        intent_delete(out, name_of(changed->channel), name_of(changed->channel + 1));
        return;
    }
    buffer record = {0};
    account_pack(changed, &record);
    buffer_append(&record, &(uint64_t){sum_of(changed->channel, record.data, record.size)},
                  SUM_SIZE);
    out->operations.failed |= record.failed;
    intent_put(out, name_of(changed->channel), record.data, record.size);
    buffer_free(&record);
}

ncs_status accounting_commit(accounts *all, intent *changes, txn_client *to) {
    LIST_EACH (each, &all->changed, const account, in_changed) {
        save(each, changes);
        to->garbage += LAYOUT_KEY_WEIGHT + each->erased.size;
    }
    changes->operations.failed |= all->failed;
    ncs_status status = intent_commit(changes, to);
    if (!status) accounts_commit(all);
    return status;
}

/* Counting */

static ncs_status count_span(accounts *all, txn_client *in, key_span span) {
    scan rows = {.rest = span};
    ncs_status status = NCS_OK;
    while (!status && !scan_is_over(&rows)) {
        status = scan_next(&rows, in, SCAN_PAGE);
        for (size_t i = 0; !status && i < rows.count; i++)
            accounts_count(all, rows.heads[i].key.channel, layout_weight(rows.heads[i].record_size),
                           0);
    }
    scan_free(&rows);
    return status;
}

/* A channel that has batches and no other rows was being erased. */
static ncs_status count_again(accounts *all, txn_client *in, uint64_t channel) {
    ncs_status status =
        count_span(all, in, (key_span){{.channel = channel}, {.channel = channel + 1}});
    if (!status && !accounts_change(all, channel)) status = fail_memory();
    if (status) return status;
    if (!accounts_find(all, channel)->bytes) accounts_hide(all, key_span_of_batches(channel));
    return count_span(all, in, key_span_of_batches(channel));
}

/* Batches go channel by channel, as only then can a scan ask for windows of ids. */
static ncs_status count_all(accounts *all, txn_client *in) {
    ncs_status status = count_span(all, in, (key_span){.until.channel = UINT64_MAX});
    scan next = {.rest = {{.kind = STORAGE_BATCH}, {UINT64_MAX, STORAGE_BATCH, 0, 0}}};
    while (!status) {
        json_t *answer = NULL;
        scan_ask(&next, in, 1);
        status = txn_read(in, &answer);
        if (!status) status = scan_take(&next, in, answer, 0);
        json_decref(answer);
        if (status || !next.count) break;
        uint64_t channel = next.heads[0].key.channel;
        status = count_span(all, in, key_span_of_batches(channel));
        next.rest.from = key_span_of_batches(channel + 1).from;
    }
    scan_free(&next);
    return status;
}

/* The version changes last, and outside the log, which an older service would carry out. Until then
 * the store is a whole one of format 1, and the next try drops the accounts that this one wrote. */
static ncs_status migrate(accounts *all, txn_client *in) {
    ncs_status status = count_all(all, in);
    if (!status && all->failed) status = fail_memory();
    if (status) return status;
    txn_delete(in, ACCOUNT_KEYS, ACCOUNT_KEYS_END);
    status = txn_write(in, in->serial);
    intent step = {0};
    size_t count = 0;
    LIST_EACH (each, &all->changed, const account, in_changed) {
        if (status) break;
        save(each, &step);
        if (++count % ACCOUNTS_PER_STEP == 0) status = intent_commit(&step, in);
    }
    if (!status) status = intent_commit(&step, in);
    return status ? status : txn_set_version(in);
}

/* Loading */

static ncs_status take(accounts *all, txn_client *in, const json_t *found, uint64_t *channel) {
    buffer name = {0}, record = {0};
    gateway_read_bytes(found, "key", &name);
    buffer_append(&name, "", 1);
    ncs_status status =
        !name.failed && gateway_read_bytes(found, "value", &record) ? NCS_OK : fail_memory();
    if (!status) {
        const char *text = (const char *)name.data + strlen(in->root);
        *channel = strtoull(text + strlen(ACCOUNT_KEYS), NULL, 16);
        if (*channel > INT64_MAX || strcmp(text, name_of(*channel).text) != 0)
            status = txn_fail_foreign((const char *)name.data);
    }
    size_t size = record.size - MIN(record.size, SUM_SIZE);
    uint64_t sum = sum_of(*channel, record.data, size);
    if (!status && (!size || memcmp(record.data + size, &sum, SUM_SIZE) != 0 ||
                    !accounts_unpack(all, *channel, record.data, size)))
        status = count_again(all, in, *channel);
    buffer_free(&name);
    buffer_free(&record);
    return status;
}

static ncs_status load(accounts *all, txn_client *in) {
    ncs_status status = NCS_OK;
    uint64_t next = 0;
    for (bool more = true; more && !status;) {
        json_t *answer = NULL;
        txn_range(in, name_of(next).text, ACCOUNT_KEYS_END, SCAN_PAGE);
        status = txn_read(in, &answer);
        const json_t *found = txn_found(answer, 0, &more);
        for (size_t i = 0; !status && i < json_array_size(found); i++, next++)
            status = take(all, in, json_array_get(found, i), &next);
        json_decref(answer);
    }
    return status;
}

ncs_status accounting_load(accounts *all, txn_client *in) {
    accounts_roll_back(all);
    accounts_clear(all);
    ncs_status status = in->is_outdated ? migrate(all, in) : load(all, in);
    if (!status && all->failed) status = fail_memory();
    if (!status) accounts_commit(all);
    return status;
}
