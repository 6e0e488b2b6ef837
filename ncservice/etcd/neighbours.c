/* Searching etcd for a key that is under no root of ncservice's. */
#include "ncservice/etcd/neighbours.h"

#include <stdlib.h>
#include <string.h>

#include "base/status.h"

ncs_status neighbours_add_root(neighbours *self, const char *root) {
    char **longer = reallocarray(self->roots, self->root_count + 1, sizeof *longer);
    if (longer) self->roots = longer;
    char *copy = longer ? strdup(root) : NULL;
    if (!copy) return fail_memory();
    size_t at = self->root_count++;
    for (; at && strcmp(longer[at - 1], root) > 0; at--) longer[at] = longer[at - 1];
    longer[at] = copy;
    return NCS_OK;
}

void neighbours_free(neighbours *self) {
    for (size_t i = 0; i < self->root_count; i++) free(self->roots[i]);
    free(self->roots);
    buffer_free(&self->foreign);
}

/* Reading */

/* Takes the request over, and appends one field of the first key that it finds, if any. */
static ncs_status read_first(const neighbours *self, json_t *request, const char *field,
                             int64_t deadline, buffer *out, int64_t *revision) {
    json_t *answer = NULL;
    ncs_status status = gateway_call(self->etcd, "kv/range", request, deadline, &answer);
    if (!gateway_read_bytes(json_array_get(json_object_get(answer, "kvs"), 0), field, out))
        status = fail_memory();
    if (revision) *revision = gateway_read_integer(json_object_get(answer, "header"), "revision");
    json_decref(answer);
    return status;
}

ncs_status neighbours_is_compacted(const neighbours *self, int64_t revision, int64_t deadline,
                                   bool *is_compacted) {
    json_t *answer = NULL;
    ncs_status status = gateway_call(
        self->etcd, "kv/range",
        json_pack("{so sI}", "key", gateway_bytes("", 1), "revision", (json_int_t)revision),
        deadline, &answer);
    json_decref(answer);
    *is_compacted = status == NCS_INVALID && strstr(ncs_last_error(), "compacted");
    return *is_compacted ? NCS_OK : status;
}

/* Recognising a root */

/* Whether the key of that name, after the first `length` bytes of `key`, begins with so many
 * numbers. */
static ncs_status has_numbers(const neighbours *self, const buffer *key, size_t length,
                              const char *name, int count, int64_t deadline, bool *has) {
    buffer whole = {0}, value = {0};
    buffer_append(&whole, key->data, length);
    buffer_append(&whole, name, strlen(name));
    json_t *request =
        whole.failed ? NULL : json_pack("{so}", "key", gateway_bytes(whole.data, whole.size));
    ncs_status status = read_first(self, request, "value", deadline, &value, NULL);
    buffer_append(&value, "", 1);
    const char *at = value.failed ? "" : (const char *)value.data;
    for (size_t digits; count && (digits = strspn(at, "0123456789")); count--)
        at += digits + (at[digits] == ' ');
    *has = !count;
    buffer_free(&whole);
    buffer_free(&value);
    return status;
}

/* Adds the root that the key is under, if it has one. */
static ncs_status adopt(neighbours *self, const buffer *key, int64_t deadline, bool *is_ours) {
    ncs_status status = NCS_OK;
    size_t length = 0;
    *is_ours = false;
    while (!status && !*is_ours && length < key->size && key->data[length]) {
        if (key->data[length++] != '/') continue;
        status = has_numbers(self, key, length, "format", 1, deadline, is_ours);
        if (!status && *is_ours)
            status = has_numbers(self, key, length, "serial", 4, deadline, is_ours);
    }
    if (status || !*is_ours) return status;
    char *root = strndup((const char *)key->data, length);
    status = root ? neighbours_add_root(self, root) : fail_memory();
    free(root);
    return status;
}

/* Searching */

/* The first key that is under no known root. To etcd, a NUL is both the first key and no end. */
static ncs_status find_unknown(neighbours *self, int64_t deadline, buffer *key) {
    ncs_status status = NCS_OK;
    const char *last = NULL;
    for (size_t i = 0; !status && !key->size && i <= self->root_count; i++) {
        const char *next = i < self->root_count ? self->roots[i] : NULL;
        if (last && next && strncmp(next, last, strlen(last)) == 0) continue;
        json_t *request = json_pack(
            "{so so si sb}", "key", last ? gateway_prefix_end(last) : gateway_bytes("", 1),
            "range_end", next ? gateway_bytes(next, strlen(next)) : gateway_bytes("", 1), "limit",
            1, "keys_only", true);
        status = read_first(self, request, "key", deadline, key, &self->seen_at);
        last = next;
    }
    return status;
}

/* A service's first key is its `leader`, which is foreign until its store is there too. */
static ncs_status check_foreign(neighbours *self, int64_t deadline) {
    buffer found = {0}, *key = &self->foreign;
    int64_t revision = 0;
    bool is_over = false;
    ncs_status status = read_first(
        self, json_pack("{so sb}", "key", gateway_bytes(key->data, key->size), "keys_only", true),
        "key", deadline, &found, &revision);
    if (!status) self->is_deleted = !found.size;
    if (found.size) self->seen_at = revision;
    buffer_free(&found);
    if (!status) status = adopt(self, key, deadline, &is_over);
    if (!status && !is_over && self->is_deleted)
        status = neighbours_is_compacted(self, self->seen_at, deadline, &is_over);
    if (!status && is_over) buffer_free(key);
    return status;
}

ncs_status neighbours_search(neighbours *self, int64_t deadline) {
    ncs_status status = self->foreign.size ? check_foreign(self, deadline) : NCS_OK;
    while (!status && !self->foreign.size) {
        buffer key = {0};
        bool is_ours = false;
        status = find_unknown(self, deadline, &key);
        if (!status && key.size) status = adopt(self, &key, deadline, &is_ours);
        if (!status && !is_ours) {
            self->foreign = key;
            self->is_deleted = false;
            break;
        }
        buffer_free(&key);
    }
    return status;
}
