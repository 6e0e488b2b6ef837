/* etcd's method KV.Txn, over libcurl's HTTP/2. Each write under way has a connection of its own. */
#include "ncservice/etcd/grpc.h"

#include <curl/curl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "ncservice/etcd/operation.h"
#include "schemas/record.h"

/* A message follows a zero byte and its size, in four big-endian bytes. */
enum { PREFIX_SIZE = 5, MAX_ANSWER = 1024 * 1024 };

/* A proxy in front of etcd may not pass gRPC. After so many failures in a row it is left alone for
 * a while. */
enum { MAX_FAILURES = 3 };
#define REST_TIME (10 * SECOND)

/* Less than the time after which libcurl drops an idle connection. */
#define IDLE_TIME (60 * SECOND)

typedef struct connection {
    CURL *easy;     /* NULL until it is needed */
    CURLSH *socket; /* keeps its socket apart from the others' */
    const char *member;
    int64_t used_at;
    buffer request, answer;
} connection;

struct grpc_client {
    gateway *gateway;
    CURLM *multi;
    struct curl_slist *headers;
    connection connections[GRPC_MAX_WRITES];
    unsigned failures;
    int64_t rests_until;
    atomic_bool aborted;
};

/* Messages. These numbers are from etcd's rpc.proto. */

enum { TXN_COMPARE = 1, TXN_SUCCESS = 2 };
enum { COMPARE_TARGET = 2, COMPARE_KEY = 3, COMPARE_CREATE_REVISION = 5, COMPARE_MOD_REVISION = 6 };
enum { TARGET_CREATE = 1, TARGET_MOD = 2 };
enum { REQUEST_PUT = 2, REQUEST_DELETE_RANGE = 3 };
enum { FIELD_KEY = 1, FIELD_VALUE = 2, FIELD_RANGE_END = 2 };
enum { RESPONSE_HEADER = 1, RESPONSE_SUCCEEDED = 2, HEADER_REVISION = 3 };

static void put_integer(buffer *out, uint32_t field, uint64_t number) {
    record_put_tag(out, field, RECORD_VARINT);
    record_put_number(out, RECORD_VARINT, number);
}

static void put_name(buffer *out, uint32_t field, const char *root, const char *name) {
    size_t begun = record_begin(out, field);
    buffer_printf(out, "%s%s", root, name);
    record_end(out, begun);
}

static void put_comparison(buffer *out, const char *root, const char *name, uint32_t target,
                           uint64_t revision) {
    size_t begun = record_begin(out, TXN_COMPARE);
    put_integer(out, COMPARE_TARGET, target);
    put_name(out, COMPARE_KEY, root, name);
    put_integer(out, target == TARGET_MOD ? COMPARE_MOD_REVISION : COMPARE_CREATE_REVISION,
                revision);
    record_end(out, begun);
}

static void put_operation(buffer *out, const char *root, const operation *each) {
    bool puts = each->letter == OPERATION_PUT;
    size_t outer = record_begin(out, TXN_SUCCESS),
           inner = record_begin(out, puts ? REQUEST_PUT : REQUEST_DELETE_RANGE);
    put_name(out, FIELD_KEY, root, each->name);
    if (puts) {
        record_put_tag(out, FIELD_VALUE, RECORD_BYTES);
        record_put_number(out, RECORD_VARINT, each->size);
        buffer_append(out, each->bytes, each->size);
    } else {
        put_name(out, FIELD_RANGE_END, root, (const char *)each->bytes);
    }
    record_end(out, inner);
    record_end(out, outer);
}

static bool encode(buffer *out, const write_fence *fence, const buffer *write) {
    buffer_append(out, (uint8_t[PREFIX_SIZE]){0}, PREFIX_SIZE);
    put_comparison(out, fence->root, ETCD_LEADER_KEY, TARGET_CREATE, fence->term);
    put_comparison(out, fence->root, fence->serial_key, TARGET_MOD, (uint64_t)fence->revision);
    for (size_t at = 0; at < write->size;) {
        operation each = operation_at(write, at);
        put_operation(out, fence->root, &each);
        at = each.next;
    }
    if (out->failed) return false;
    memcpy(out->data + 1, &(uint32_t){htobe32((uint32_t)(out->size - PREFIX_SIZE))}, 4);
    return true;
}

/* Zeroed if the message has no such field. */
static field_record find_field(const uint8_t *at, size_t size, uint32_t number, record_kind kind) {
    const uint8_t *end = at + size;
    for (field_record each; at < end && record_read(&at, end, &each);)
        if (each.number == number && each.kind == kind) return each;
    return (field_record){0};
}

/* An error comes in trailers, with no message. */
int64_t grpc_read_revision(const buffer *answer) {
    uint32_t size = 0;
    if (answer->size < PREFIX_SIZE || answer->data[0]) return 0;
    memcpy(&size, answer->data + 1, sizeof size);
    size = be32toh(size);
    if (size != answer->size - PREFIX_SIZE) return 0;
    const uint8_t *message = answer->data + PREFIX_SIZE;
    field_record header = find_field(message, size, RESPONSE_HEADER, RECORD_BYTES);
    if (!header.data || !find_field(message, size, RESPONSE_SUCCEEDED, RECORD_VARINT).bits)
        return 0;
    uint64_t revision = find_field(header.data, header.bits, HEADER_REVISION, RECORD_VARINT).bits;
    return revision <= INT64_MAX ? (int64_t)revision : 0;
}

/* Connections */

static size_t receive(char *data, size_t one, size_t size, void *user) {
    (void)one;
    buffer *answer = user;
    buffer_append(answer, data, size);
    return answer->failed || answer->size > MAX_ANSWER ? 0 : size;
}

static void disconnect(connection *self) {
    curl_easy_cleanup(self->easy);
    if (self->socket) curl_share_cleanup(self->socket);
    self->easy = NULL;
    self->socket = NULL;
    self->member = NULL;
}

static bool prepare(grpc_client *self, connection *fresh) {
    char url[512];
    disconnect(fresh);
    fresh->member = gateway_member(self->gateway);
    snprintf(url, sizeof url, "%s/etcdserverpb.KV/Txn", fresh->member);
    CURL *easy = fresh->easy = gateway_copy_handle(self->gateway);
    fresh->socket = curl_share_init();
    return easy && fresh->socket &&
           !curl_share_setopt(fresh->socket, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT) &&
           !curl_easy_setopt(easy, CURLOPT_SHARE, fresh->socket) &&
           !curl_easy_setopt(easy, CURLOPT_URL, url) &&
           !curl_easy_setopt(easy, CURLOPT_HTTPHEADER, self->headers) &&
           !curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive) &&
           !curl_easy_setopt(easy, CURLOPT_WRITEDATA, &fresh->answer) &&
           !curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE);
}

static bool start(grpc_client *self, connection *on) {
    bool is_open =
        on->member == gateway_member(self->gateway) && clock_steady() < on->used_at + IDLE_TIME;
    if (!is_open && !prepare(self, on)) return false;
    /* With prior knowledge, libcurl 7.88 would begin HTTP/2 again on the open connection. */
    if (is_open && curl_version_info(CURLVERSION_NOW)->version_num >> 8 == 0x0758)
        curl_easy_setopt(on->easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_2_0);
    curl_easy_setopt(on->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)on->request.size);
    curl_easy_setopt(on->easy, CURLOPT_POSTFIELDS, on->request.data);
    return curl_multi_add_handle(self->multi, on->easy) == CURLM_OK;
}

static int64_t finish(grpc_client *self, connection *on) {
    if (on->easy) curl_multi_remove_handle(self->multi, on->easy);
    int64_t revision = grpc_read_revision(&on->answer);
    on->used_at = clock_steady();
    if (!revision) disconnect(on);
    buffer_free(&on->request);
    buffer_free(&on->answer);
    return revision;
}

/* The client */

void grpc_write(grpc_client *self, const write_fence *fence, const buffer *writes, size_t count,
                int64_t deadline, int64_t *revisions) {
    memset(revisions, 0, count * sizeof *revisions);
    if (clock_steady() < self->rests_until) return;
    for (size_t i = 0; i < count; i++) {
        connection *on = &self->connections[i];
        if (!encode(&on->request, fence, &writes[i]) || !start(self, on)) break;
    }
    int running = 0;
    while (!atomic_load(&self->aborted) && curl_multi_perform(self->multi, &running) == CURLM_OK &&
           running && clock_steady() < deadline)
        curl_multi_poll(self->multi, NULL, 0, clock_poll_timeout(deadline, clock_steady()), NULL);
    size_t made = 0;
    for (size_t i = 0; i < count; i++) {
        revisions[i] = finish(self, &self->connections[i]);
        made += revisions[i] != 0;
    }
    if (running && !made) gateway_pass_over(self->gateway);
    self->failures = made ? 0 : self->failures + 1;
    if (self->failures >= MAX_FAILURES) self->rests_until = clock_steady() + REST_TIME;
}

void grpc_abort(grpc_client *self) {
    atomic_store(&self->aborted, true);
    curl_multi_wakeup(self->multi);
}

ncs_status grpc_open(gateway *beside, grpc_client **opened) {
    /* With the last, a member that has no leader says so at once. */
    static const char *const headers[] = {"Content-Type: application/grpc", "TE: trailers",
                                          "Expect:", "hasleader: true"};
    grpc_client *self = *opened = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->gateway = beside;
    self->multi = curl_multi_init();
    bool failed = !self->multi;
    for (size_t i = 0; !failed && i < COUNT_OF(headers); i++) {
        struct curl_slist *longer = curl_slist_append(self->headers, headers[i]);
        if (longer) self->headers = longer;
        failed = !longer;
    }
    if (!failed) return NCS_OK;
    grpc_close(opened);
    return fail_memory();
}

void grpc_close(grpc_client **self) {
    grpc_client *old = *self;
    if (!old) return;
    for (size_t i = 0; i < GRPC_MAX_WRITES; i++) disconnect(&old->connections[i]);
    curl_multi_cleanup(old->multi);
    curl_slist_free_all(old->headers);
    free(old);
    *self = NULL;
}
