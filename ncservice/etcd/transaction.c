/* Builds, sends and retries etcd transactions that are fenced by the term. A large write is tried
 * over gRPC first. Requests to the gateway are written as text, so that a payload is encoded in one
 * pass. */
#include "ncservice/etcd/transaction.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/identity.h"
#include "base/macros.h"
#include "ncservice/etcd/operation.h"
#include "schemas/base64.h"

#define FORMAT_KEY "format"
#define SERIAL_KEY "serial"
enum { FORMAT_VERSION = 2 };

#define ATTEMPT_TIME (1500 * MILLISECOND)
#define OPENING_TIMEOUT (4 * SECOND)
enum { RETRY_PAUSE_MS = 50 };

/* A smaller write gains too little by gRPC. */
enum { LARGE_WRITE = 16 * 1024 };

/* After this many attempts have run out of time, etcd may just be slow, and they get longer. */
enum { QUICK_ATTEMPTS = 5 };

/* Refusals in a row, from one member after another, by which a certificate is known to be wrong. */
enum { MAX_REFUSALS = 8 };

/* Putting a request together */

static void put_name(txn_client *self, const char *field, const char *name) {
    buffer key = {0};
    buffer_printf(&key, "%s%s", self->root, name);
    buffer_printf(&self->request, "\"%s\":\"", field);
    base64_put(&self->request, key.data, key.size);
    buffer_append(&self->request, "\"", 1);
    self->request.failed |= key.failed;
    buffer_free(&key);
}

static void begin(txn_client *self) {
    buffer_printf(&self->request, "{\"compare\":[{");
    put_name(self, "key", ETCD_LEADER_KEY);
    buffer_printf(&self->request, ",\"target\":\"CREATE\",\"create_revision\":%" PRIu64 "},{",
                  self->term);
    put_name(self, "key", SERIAL_KEY);
    buffer_printf(&self->request,
                  ",\"target\":\"MOD\",\"mod_revision\":%" PRId64 "}],\"failure\":[",
                  self->revision);
    static const char *const names[] = {ETCD_LEADER_KEY, FORMAT_KEY, SERIAL_KEY};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        buffer_printf(&self->request, "%s{\"request_range\":{", i ? "," : "");
        put_name(self, "key", names[i]);
        buffer_printf(&self->request, "}}");
    }
    buffer_printf(&self->request, "],\"success\":[");
}

static void add_operation(txn_client *self, const char *kind, const char *name, const char *until) {
    if (!self->operations) begin(self);
    buffer_printf(&self->request, "%s{\"request_%s\":{", self->operations++ ? "," : "", kind);
    put_name(self, "key", name);
    if (!until) return;
    buffer_append(&self->request, ",", 1);
    put_name(self, "range_end", until);
}

static void add_changes(txn_client *self, const buffer *changes) {
    for (size_t at = 0; at < changes->size;) {
        operation each = operation_at(changes, at);
        if (each.letter == OPERATION_PUT) {
            add_operation(self, "put", each.name, NULL);
            buffer_printf(&self->request, ",\"value\":\"");
            base64_put(&self->request, each.bytes, each.size);
            buffer_printf(&self->request, "\"}}");
        } else {
            add_operation(self, "delete_range", each.name, (const char *)each.bytes);
            buffer_printf(&self->request, "}}");
        }
        at = each.next;
    }
}

void txn_put(txn_client *self, const char *name, const void *value, size_t size) {
    operation_put(&self->changes, name, value, size);
}

void txn_delete(txn_client *self, const char *from, const char *until) {
    operation_delete(&self->changes, from, until);
}

void txn_range(txn_client *self, const char *from, const char *until, size_t limit) {
    add_operation(self, "range", from, until);
    buffer_printf(&self->request, ",\"limit\":%zu}}", limit);
}

/* Reading an answer */

const json_t *txn_found(const json_t *answer, size_t range, bool *more) {
    const json_t *response = json_object_get(
        json_array_get(json_object_get(answer, "responses"), range), "response_range");
    if (more) *more = json_is_true(json_object_get(response, "more"));
    return json_object_get(response, "kvs");
}

/* With a NUL after it. NULL when out of memory. */
static const char *read_text(const json_t *found, const char *field, buffer *text) {
    gateway_read_bytes(found, field, text);
    buffer_append(text, "", 1);
    return text->failed ? NULL : (const char *)text->data;
}

ncs_status txn_fail_foreign(const char *name) {
    return fail(NCS_INVALID, "etcd has the key \"%s\" among the store's; delete it", name);
}

ncs_status txn_take(const txn_client *self, const json_t *found, storage_key *key, size_t *index,
                    buffer *value) {
    buffer text = {0};
    const char *name = read_text(found, "key", &text);
    ncs_status status = name && gateway_read_bytes(found, "value", value) ? NCS_OK : fail_memory();
    if (!status && !layout_parse(name + strnlen(name, strlen(self->root)), key, index))
        status = txn_fail_foreign(name);
    buffer_free(&text);
    return status;
}

/* False unless the key holds just that many numbers. */
static bool read_numbers(const json_t *found, uint64_t *numbers, size_t count) {
    buffer text = {0};
    const char *at = read_text(found, "value", &text);
    for (size_t i = 0; at && i < count; i++) {
        char *end = NULL;
        numbers[i] = strtoull(at, &end, 10);
        at = end > at ? end : NULL;
    }
    bool valid = at && !at[strspn(at, " \r\n")];
    buffer_free(&text);
    return valid;
}

ncs_status txn_fail_damaged(const txn_client *self, const char *name) {
    return fail(NCS_INVALID,
                "\"%s%s\" in etcd is missing, damaged or not a store's; restore etcd from a "
                "snapshot, or delete all under \"%s\" to start empty",
                self->root, name, self->root);
}

/* Takes in the keys that a transaction reads when its comparisons fail. */
static ncs_status catch_up(txn_client *self, const json_t *answer, uint64_t *stamp) {
    const json_t *leader = json_array_get(txn_found(answer, 0, NULL), 0),
                 *format = json_array_get(txn_found(answer, 1, NULL), 0),
                 *serial = json_array_get(txn_found(answer, 2, NULL), 0);
    if (!leader || (uint64_t)gateway_read_integer(leader, "create_revision") != self->term)
        return fail(NCS_CLOSED, "this instance's term as the active one is over");
    if (!format && !serial && self->revision <= 0) {
        self->revision = 0;
        return NCS_OK;
    }
    uint64_t version = 0, numbers[4];
    if (!read_numbers(format, &version, 1) || !version) return txn_fail_damaged(self, FORMAT_KEY);
    if (version > FORMAT_VERSION)
        return fail(NCS_UNSUPPORTED,
                    "the store under \"%s\" in etcd has format version %" PRIu64
                    ", and this release reads up to version %d; run a newer one",
                    self->root, version, FORMAT_VERSION);
    if (!read_numbers(serial, numbers, COUNT_OF(numbers)))
        return txn_fail_damaged(self, SERIAL_KEY);
    self->is_outdated = version < FORMAT_VERSION;
    *stamp = numbers[0];
    self->serial = (serial_state){numbers[1], numbers[2], numbers[3]};
    self->revision = gateway_read_integer(serial, "mod_revision");
    return NCS_OK;
}

/* Sending */

ncs_status txn_check(const txn_client *self) {
    return atomic_load(&self->aborted) ? fail(NCS_CLOSED, "the store in etcd was given up")
                                       : NCS_OK;
}

static ncs_status keep_trying(txn_client *self, json_t **answer) {
    int64_t give_up = self->retries_for_ever ? NEVER : clock_steady() + OPENING_TIMEOUT;
    for (int64_t timeouts = 0, refusals = 0;;) {
        int64_t deadline = clock_steady() + ATTEMPT_TIME * (timeouts < QUICK_ATTEMPTS ? 1 : 4);
        ncs_status status = gateway_post(self->etcd, "kv/txn", self->request.data,
                                         self->request.size, deadline, answer);
        if (status == NCS_INTERRUPTED) return txn_check(self);
        if (status == NCS_FULL)
            return fail(NCS_FULL,
                        "%s; etcd is at its quota: make room with `etcdctl compact` and `etcdctl "
                        "defrag`, or raise --quota-backend-bytes, then run `etcdctl alarm disarm`",
                        ncs_last_error());
        if (status != NCS_UNREACHABLE && status != NCS_DENIED) return status;
        refusals = status == NCS_DENIED ? refusals + 1 : 0;
        if (clock_steady() >= give_up || (!self->retries_for_ever && refusals == MAX_REFUSALS))
            return status;
        if (clock_steady() >= deadline)
            timeouts++;
        else
            poll(NULL, 0, RETRY_PAUSE_MS);
    }
}

static ncs_status transact(txn_client *self, json_t **answer) {
    *answer = NULL;
    buffer_printf(&self->request, "]}");
    ncs_status status = self->request.failed ? fail_memory() : keep_trying(self, answer);
    buffer_free(&self->request);
    self->operations = 0;
    return status;
}

static bool succeeded(const json_t *answer) {
    return json_is_true(json_object_get(answer, "succeeded"));
}

static ncs_status fail_overtaken(void) {
    return fail(NCS_CONFLICT, "an earlier write to etcd was made after all");
}

static void write_directly(txn_client *self, const buffer *writes, size_t count,
                           int64_t *revisions) {
    grpc_write(self->direct, &(write_fence){self->root, SERIAL_KEY, self->term, self->revision},
               writes, count, clock_steady() + ATTEMPT_TIME, revisions);
}

/* Leaves `revision` at 0 unless this copy of the write is the one that was made. */
static ncs_status write_by_gateway(txn_client *self, int64_t *revision) {
    json_t *answer = NULL;
    add_changes(self, &self->changes);
    ncs_status status = transact(self, &answer);
    if (succeeded(answer)) {
        *revision = gateway_read_integer(json_object_get(answer, "header"), "revision");
    } else if (!status) {
        uint64_t stamp = self->stamp - 1;
        status = catch_up(self, answer, &stamp);
        if (!status && stamp != self->stamp) status = fail_overtaken();
    }
    json_decref(answer);
    return status;
}

ncs_status txn_write(txn_client *self, serial_state next) {
    char serial[96];
    int size = snprintf(serial, sizeof serial, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64,
                        ++self->stamp, next.used, next.log_pieces, next.log_sum);
    txn_put(self, SERIAL_KEY, serial, (size_t)size);
    self->garbage += LAYOUT_KEY_WEIGHT;
    int64_t revision = 0;
    ncs_status status = self->changes.failed ? fail_memory() : NCS_OK;
    if (!status && self->changes.size >= LARGE_WRITE)
        write_directly(self, &self->changes, 1, &revision);
    if (!status && !revision) status = write_by_gateway(self, &revision);
    buffer_free(&self->changes);
    if (revision) {
        self->revision = revision;
        self->serial = next;
    }
    return status;
}

ncs_status txn_write_together(txn_client *self, const buffer *writes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (writes[i].failed) return fail_memory();
    int64_t revisions[TXN_MAX_TOGETHER];
    write_directly(self, writes, count, revisions);
    ncs_status status = NCS_OK;
    for (size_t i = 0; !status && i < count; i++) {
        if (revisions[i]) continue;
        /* It has no stamp, so its answer means what that of a read does. */
        json_t *answer = NULL;
        add_changes(self, &writes[i]);
        status = txn_read(self, &answer);
        json_decref(answer);
    }
    return status;
}

ncs_status txn_read(txn_client *self, json_t **answer) {
    ncs_status status = transact(self, answer);
    if (status || succeeded(*answer)) return status;
    uint64_t stamp = 0;
    status = catch_up(self, *answer, &stamp);
    json_decref(*answer);
    *answer = NULL;
    return status ? status : fail_overtaken();
}

/* Opening */

ncs_status txn_set_version(txn_client *self) {
    txn_put(self, FORMAT_KEY, &(char){'0' + FORMAT_VERSION}, 1);
    ncs_status status = txn_write(self, self->serial);
    if (!status) self->is_outdated = false;
    return status;
}

ncs_status txn_open(txn_client *self, const etcd_options *options, uint64_t term) {
    self->root = options->root;
    self->term = term;
    identity random;
    ncs_status status = identity_new(&random);
    if (!status) status = gateway_open(options, &self->etcd);
    if (!status) status = grpc_open(self->etcd, &self->direct);
    if (status) return status;
    memcpy(&self->stamp, random.bytes, sizeof self->stamp);

    /* No key has this revision, so the first try only learns how things stand. The write that then
     * passes shuts out any that an earlier opening in this term still has on its way. */
    self->revision = -1;
    do {
        status = self->revision == 0 ? txn_set_version(self) : txn_write(self, self->serial);
    } while (status == NCS_CONFLICT);
    return status;
}

void txn_abort(txn_client *self) {
    atomic_store(&self->aborted, true);
    gateway_abort(self->etcd);
    grpc_abort(self->direct);
}

void txn_close(txn_client *self) {
    grpc_close(&self->direct);
    gateway_close(&self->etcd);
    buffer_free(&self->changes);
    buffer_free(&self->request);
}
