/* Calls to an etcd cluster through its JSON gateway. One thread uses a gateway at a time. */
#ifndef ETCD_GATEWAY_H
#define ETCD_GATEWAY_H

#include <jansson.h>

#include "base/buffer.h"

/* The strings are borrowed for as long as anything opened with them lives. */
typedef struct etcd_options {
    const char *urls;            /* of its members, with commas between */
    const char *ca, *cert, *key; /* PEM files for TLS; each may be NULL */
    const char *root;            /* what all of one service's keys begin with, ending in a slash */
    bool compacts_shared;        /* its history may be compacted even if others use it too */
    size_t first_member;         /* the index of the URL to try first */
} etcd_options;

/* Under the root. Its create revision is the term of the active instance. */
#define ETCD_LEADER_KEY "leader"

typedef struct gateway gateway;

/* NCS_INVALID for a malformed URL or a file that cannot be read. It does not connect. */
ncs_status gateway_open(const etcd_options *options, gateway **opened);
void gateway_close(gateway **self);

/* Makes one attempt, on one member, at a path such as "kv/range". The caller releases the answer.
 *
 *   NCS_UNREACHABLE  no answer by the steady `deadline`, or no quorum. The request may still take
 *                    effect, even later. The next call goes to the next member.
 *   NCS_DENIED       a certificate is refused, by either side, or the gateway is off; likewise
 *   NCS_FULL         etcd is at its quota
 *   NCS_NOT_FOUND    no such lease
 *   NCS_INVALID      any other refusal
 *   NCS_INTERRUPTED  gateway_abort */
ncs_status gateway_post(gateway *self, const char *path, const void *body, size_t size,
                        int64_t deadline, json_t **answer);

/* The same for a request that it takes over, and that is NULL if memory ran out. */
ncs_status gateway_call(gateway *self, const char *path, json_t *request, int64_t deadline,
                        json_t **answer);

/* Reads a figure from the member's /metrics. If the member answers without it, `*value` stays. */
ncs_status gateway_read_metric(gateway *self, const char *name, int64_t deadline, double *value);

/* From any thread: fails the call under way, and all later ones. */
void gateway_abort(gateway *self);

/* For calls that go to etcd directly. These give the URL of the member that is asked next, move on
 * to the one after it, and make a libcurl handle with the same settings, or NULL. */
const char *gateway_member(const gateway *self);
void gateway_pass_over(gateway *self);
void *gateway_copy_handle(const gateway *self);

/* Of the member that gets the next call, for etcd_options.first_member. */
size_t gateway_member_index(const gateway *self);

/* The gateway writes bytes in base64, 64-bit integers as strings, and leaves out what is zero. */
json_t *gateway_bytes(const void *bytes, size_t size);
/* The first key after all that begin with `prefix`, which ends in a slash. */
json_t *gateway_prefix_end(const char *prefix);
bool gateway_read_bytes(const json_t *object, const char *key, buffer *out);
int64_t gateway_read_integer(const json_t *object, const char *key);

#endif
