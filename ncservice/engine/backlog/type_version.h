/* A version of a type: its name with one schema. A channel keeps each version once, in memory and
 * on disk, however many suppliers offer it. Their rows name it by its id. */
#ifndef ENGINE_TYPE_VERSION_H
#define ENGINE_TYPE_VERSION_H

#include "ncservice/engine/backlog/backlog.h"

/* What a type counts for against the quotas, besides its schema. */
enum { TYPE_WEIGHT = 512 };

typedef struct type_version {
    table_node by_content, by_id;
    backlog *backlog;
    size_t references;
    uint32_t id;
    ncs_type *type;
    quota_charge charge;

    uint64_t end;          /* none of its events lies at or after this position */
    uint64_t purged_until; /* those before this one are purged, and are dropped as they are read */
    bool is_newest;        /* of its name; see known_types.h */
    bool has_rows;         /* the batch log then holds a reference */

    list in_changed;
    bool is_written; /* its schema, unless that write fails */
} type_version;

/* Each gives NULL if the channel has none such. */
type_version *type_version_find(const backlog *home, const char *name, ProtobufCBinaryData schema);
type_version *type_version_numbered(const backlog *home, uint32_t id);

/* Gives a reference to the type with no check, sharing the channel's own if that is the same. */
ncs_status type_version_decode(const backlog *home, const char *name, ProtobufCBinaryData schema,
                               ncs_type **type);

/* Gives a reference to the channel's version of that type. A new one gets `id`, or if that is 0 the
 * next; NCS_LIMIT if the service's quota has no room for it. */
ncs_status type_version_open(backlog *home, const ncs_type *type, uint32_t id,
                             type_version **opened);

static inline type_version *type_version_retain(type_version *self) {
    self->references++;
    return self;
}

void type_version_release(type_version *self);

/* Has its record written again, where the channel has records. */
void type_version_mark_changed(type_version *self);
/* It has an event just before that position. */
void type_version_note_event(type_version *self, uint64_t end);

/* A row names it, so it must outlive its suppliers. */
void type_version_keep_for_rows(type_version *self);
/* Lets go of those that only rows before that position name. */
void type_versions_sweep(backlog *home, uint64_t first_needed);

/* Adds the records that have changed to a write, and marks them all as changed. */
void type_versions_collect(backlog *home, buffer *changes);
void type_versions_mark_all(backlog *home);

#endif
