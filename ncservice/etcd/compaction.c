/* Deciding when and how far to compact etcd's history, and when its growth is a trouble. */
#include "ncservice/etcd/compaction.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/units.h"
#include "ncservice/etcd/neighbours.h"

/* History is compacted when it has this much garbage, and after this long without a write. As a
 * compaction goes through every key, the garbage must also be worth a share of the bytes used. */
#define GARBAGE_LIMIT (16 * MIB)
#define QUIET_TIME SECOND
enum { BUSY_SHARE = 16, QUIET_SHARE = 128 };

/* For all the calls of one compaction, or of one look at the history. */
#define TIMEOUT (1500 * MILLISECOND)

/* While compaction is withheld, etcd is looked at this often, and whenever the service has written
 * this share of its quota. */
#define LOOK_INTERVAL SECOND
enum { LOOK_SHARE = 64 };

/* etcd's default, for one that does not tell its own. */
#define DEFAULT_QUOTA (2048 * MIB)

enum { MAX_SHOWN_KEY = 80 };

struct compactor {
    gateway *etcd;
    neighbours others;
    bool compacts_shared;
    bool
        has_begun; /* what earlier terms left is not known, so the first write is followed by one */
    uint64_t used;
    uint64_t garbage; /* since the last compaction, by anyone */

    /* The rest is about a compaction that is withheld. */
    bool is_withheld;
    int64_t mark;        /* when this revision is gone, another has compacted */
    bool others_compact; /* that has happened */
    uint64_t quota;      /* 0 until it is needed */
    int64_t next_look;
    uint64_t looked_at_bytes; /* `used` and `garbage` together, at the last look */
    failure trouble;
};

/* Takes the request over, and gives etcd's revision after it. */
static ncs_status ask(compactor *self, const char *path, json_t *request, int64_t deadline,
                      int64_t *revision) {
    json_t *answer = NULL;
    ncs_status status = gateway_call(self->etcd, path, request, deadline, &answer);
    *revision = gateway_read_integer(json_object_get(answer, "header"), "revision");
    json_decref(answer);
    return status;
}

/* Compacting */

/* The revision is read first, so a key that the search misses for being newer loses nothing. */
static void compact_if_harmless(compactor *self, int64_t deadline) {
    int64_t revision = 0;
    if (ask(self, "kv/range", json_pack("{so}", "key", gateway_bytes("", 1)), deadline,
            &revision) ||
        (!self->compacts_shared && neighbours_search(&self->others, deadline)))
        return;
    self->has_begun = true;
    if (!self->is_withheld) self->mark = revision;
    self->is_withheld = self->others.foreign.size > 0;
    if (self->is_withheld) return;
    self->trouble.status = NCS_OK;
    ncs_status status =
        ask(self, "kv/compaction", json_pack("{sI}", "revision", (json_int_t)revision), deadline,
            &revision);
    /* It is refused if another of etcd's users has compacted as far. */
    if (!status || status == NCS_INVALID) self->garbage = 0;
}

void compactor_count(compactor *self, uint64_t *garbage, uint64_t used) {
    self->garbage += *garbage;
    self->used = used;
    *garbage = 0;
}

int64_t compactor_after_write(compactor *self) {
    bool is_due = !self->has_begun || self->garbage >= MAX(GARBAGE_LIMIT, self->used / BUSY_SHARE);
    if (is_due && !self->is_withheld) compact_if_harmless(self, clock_steady() + TIMEOUT);
    return self->garbage > self->used / QUIET_SHARE ? clock_steady() + QUIET_TIME : NEVER;
}

int64_t compactor_maintain(compactor *self) {
    compact_if_harmless(self, clock_steady() + TIMEOUT);
    return self->garbage && !self->is_withheld ? clock_steady() + QUIET_TIME : NEVER;
}

/* Watching the history grow */

static failure describe(const compactor *self, uint64_t in_use, bool is_full) {
    const buffer *key = &self->others.foreign;
    char shown[MAX_SHOWN_KEY + 1] = "";
    for (size_t i = 0; i < MIN(key->size, MAX_SHOWN_KEY); i++)
        shown[i] = (char)(key->data[i] < 128 && isprint(key->data[i]) ? key->data[i] : '?');
    return failure_keep(fail(is_full ? NCS_FULL : NCS_BUSY,
                             "etcd's history grows, with %s of its quota of %s in use, and the "
                             "service does not compact it, as %s has another program's key \"%s\"; "
                             "give etcd --auto-compaction-retention, or ncservice "
                             "--etcd-compact-shared",
                             format_size(in_use).text, format_size(self->quota).text,
                             self->others.is_deleted ? "the history" : "etcd", shown));
}

static void look(compactor *self, int64_t deadline) {
    compact_if_harmless(self, deadline);
    if (!self->is_withheld) return;
    /* etcd measures itself only as it commits, so it gets something to commit that is no key. */
    if (self->trouble.status == NCS_FULL)
        ask(self, "lease/grant", json_pack("{si}", "TTL", 2), deadline, &(int64_t){0});
    json_t *answer = NULL;
    bool was_compacted = false;
    if (neighbours_is_compacted(&self->others, self->mark, deadline, &was_compacted) ||
        gateway_call(self->etcd, "maintenance/status", json_object(), deadline, &answer))
        return;
    uint64_t in_use = (uint64_t)gateway_read_integer(answer, "dbSizeInUse");
    if (was_compacted) {
        self->mark = gateway_read_integer(json_object_get(answer, "header"), "revision");
        self->garbage = 0;
        self->others_compact = true;
    }
    json_decref(answer);
    double quota = DEFAULT_QUOTA;
    if (!self->quota &&
        gateway_read_metric(self->etcd, "etcd_server_quota_backend_bytes", deadline, &quota))
        return;
    if (!self->quota) self->quota = quota >= 1 && quota < 1e18 ? (uint64_t)quota : UINT64_MAX;

    /* Some history is in order where etcd compacts by itself. */
    uint64_t tolerated =
        self->others_compact ? self->quota / 4 : MIN(GARBAGE_LIMIT, self->quota / 16);
    bool is_full = in_use >= self->quota / 4 * 3;
    self->trouble =
        is_full || self->garbage >= tolerated ? describe(self, in_use, is_full) : (failure){0};
}

failure compactor_check(compactor *self) {
    uint64_t step = MIN(GARBAGE_LIMIT / 2, (self->quota ? self->quota : UINT64_MAX) / LOOK_SHARE);
    if (self->is_withheld && (clock_steady() >= self->next_look ||
                              self->used + self->garbage >= self->looked_at_bytes + step)) {
        look(self, clock_steady() + TIMEOUT);
        self->next_look = clock_steady() + LOOK_INTERVAL;
        self->looked_at_bytes = self->used + self->garbage;
    }
    return self->trouble;
}

/* Opening */

ncs_status compactor_open(const etcd_options *options, compactor **opened) {
    compactor *self = *opened = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->compacts_shared = options->compacts_shared;
    ncs_status status = gateway_open(options, &self->etcd);
    self->others.etcd = self->etcd;
    if (!status) status = neighbours_add_root(&self->others, options->root);
    if (status) compactor_close(opened);
    return status;
}

void compactor_abort(compactor *self) {
    gateway_abort(self->etcd);
}

void compactor_close(compactor **self) {
    if (!*self) return;
    neighbours_free(&(*self)->others);
    gateway_close(&(*self)->etcd);
    free(*self);
    *self = NULL;
}
