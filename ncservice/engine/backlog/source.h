/* A source: one supplier's identity and types, which are needed to read its batches.
 *
 * It lasts as long as the supplier, or any of its entries in memory. A row on disk describes its
 * own supplier, and the source is made anew when that is read. So a supplier that has left in good
 * order costs nothing but its rows. One that has vanished may yet return and resend, and is
 * remembered. */
#ifndef ENGINE_SOURCE_H
#define ENGINE_SOURCE_H

#include "base/name.h"
#include "ncservice/engine/backlog/type_version.h"

/* A domain and a type under the id that the supplier chose. Those two never change. */
typedef struct offer {
    char *domain;
    type_version *version; /* NULL for an id that was never accepted */
    uint32_t revision;     /* the source's, when it was added */
    bool in_use;           /* accepted on the supplier's present connection */
    bool published;        /* its supplier has published events under it */
} offer;

#define RESENT_UNKNOWN UINT64_MAX

typedef struct source {
    table_node in_table, by_id;
    backlog *backlog;
    size_t references;
    size_t entries; /* those of the references that entries hold */
    uint32_t id;
    identity identity;
    char *name;
    bool has_supplier; /* which is then the channel's member with that identity */
    bool finished;     /* no supplier will resend its events */

    offer *offers;
    size_t offer_count;
    uint32_t revision; /* rises with each offer added */

    /* Sequence numbers: the last that was accepted; the last that was taken, and may be on its way
     * to disk; and the last that the supplier will never resend. */
    uint64_t accepted, taken, settled;
    /* Its events up to this one were resent, and may have been handled through a service that has
     * no record of it. It is RESENT_UNKNOWN until the supplier or a record says. */
    uint64_t resent;
    uint64_t end; /* none of its supplier's events lies at or after this position */

    /* While either holds, the source has a reference to itself, and on a persistent channel a
     * record. */
    bool remembered;    /* it has had rows or was there at a clean stop, and is not finished */
    bool named_by_rows; /* of format 1, which have only its id */
    heap_node in_vanished;
    list in_changed, in_ended;
} source;

/* Sets up a backlog's part of this, and frees all that is left of it once the backlog is closing.
 */
void sources_init(backlog *home);
void sources_free(backlog *home);

/* Gives a reference to that supplier's source. A new one gets `id`, or if that is 0 the next. */
ncs_status source_open(backlog *home, const identity *who, const char *name, uint32_t id,
                       source **opened);
source *source_numbered(const backlog *home, uint32_t id);

static inline source *source_retain(source *self) {
    self->references++;
    return self;
}

void source_release(source *self);

/* Its supplier comes, or goes: in good order if `finished`. */
void source_set_supplier(source *self, bool present, bool finished);

/* Offers */

/* NCS_INVALID if the id already stands for another. */
ncs_status source_add_offer(source *self, uint32_t id, const char *domain, type_version *version);

/* Whether it knows the type of every event of a batch, and with `in_use` takes them now. */
bool source_has_offers(const source *self, const batch_map *map, bool in_use);

static inline const ncs_type *offer_type(const offer *self) {
    return self->version ? self->version->type : NULL;
}

typedef struct key_buffer {
    char text[3 * (NAME_MAX_WORD + 1)];
} key_buffer;

/* The key by which KeepLast and consumers of newest values tell one of its events from another: the
 * domain, the type and the event name. The text is in `space`. */
const char *source_key_of(const source *self, const event_record *event, key_buffer *space);

/* Notes a batch of its events that ends at that position. */
void source_note_batch(source *self, const batch_map *map, uint64_t end);

static inline bool source_is_purged(const source *self, uint32_t offer_id, uint64_t position) {
    return position < self->offers[offer_id].version->purged_until;
}

/* Descriptions. These give each type by its version's id alone, and borrow from the source. The
 * caller frees `offers`. False when out of memory. */

/* With the offers added after a revision. */
bool source_describe(const source *self, uint32_t after, Ncs__Source *out);
/* With those that one of its batches uses, for a row. */
bool source_describe_for_row(const source *self, const blob *frame, Ncs__Source *out);

/* Gives a reference to the source that a row describes. NCS_INVALID if that is of no use. */
ncs_status source_from_row(backlog *home, const Ncs__Source *described, source **opened);

/* Storing */

/* One of its batches is about to get a row. */
void source_remember(source *self);
/* It is that of a record of format 1. */
void source_keep_for_old_rows(source *self);
/* Has its record written again, if it has one. */
void source_mark_changed(source *self);

/* Lets go of the sources that only rows before that position called for. */
void sources_sweep(backlog *home, uint64_t first_needed);
/* Adds the records that have changed to a write. Call the second if that write succeeds. */
void sources_collect(backlog *home, buffer *changes, bool partial);
void sources_written(backlog *home);

#endif
