/* Silence: holding a channel's suppliers to its ExpectedInterval.
 *
 * An expectation is one thing that must keep coming. Most are one supplier's events of one type.
 * The others name no supplier: there is one for each type with an interval under Events, and one
 * for the channel's own. Those are judged only while no connected supplier has the type. */
#ifndef ENGINE_SILENCE_H
#define ENGINE_SILENCE_H

#include <jansson.h>

#include "ncservice/engine/channel/presence.h"

/* A lost supplier that nothing replaces is silent for this long, and then forgotten. */
#define ABSENT_MEMORY (3600 * SECOND)

typedef struct silence {
    presence *presence;
    list unnamed; /* the expectations that name no supplier; empty if none is configured */
    list absent;  /* those of suppliers that left without closing, the oldest first */
    size_t absent_count;
    list suppliers;     /* that are connected */
    int64_t calm_until; /* nothing is judged before this, as the service itself was paused */
} silence;

/* One supplier's part. Start from {0}. */
typedef struct supplier_silence {
    list in_silence;
    silence *home;
    const supplier_facts *facts;
    source *source;
    table expectations; /* by type name */
    int64_t held_until; /* when the channel last held it back; NEVER while it does */
} supplier_silence;

void silence_init(silence *self, presence *suppliers);
/* Its suppliers must be gone. */
void silence_free(silence *self);
/* Takes up the settings of the channel's backlog. */
void silence_configure(silence *self);

/* Whether those settings have any ExpectedInterval. */
bool silence_is_configured(const settings *values);
/* Whether the silence of that notice can still be, under the channel's settings. */
bool silence_is_judged(const silence *self, const Ncs__SupplierNotice *notice);

/* The supplier is held to the types of its source's offers that are marked as published. `facts`
 * and `from` are borrowed until it disconnects. */
void silence_attach(silence *self, supplier_silence *one, const supplier_facts *facts,
                    source *from);
void silence_disconnect(supplier_silence *one, bool closed);

/* A batch of the supplier is about to be accepted. */
void silence_note_batch(supplier_silence *one, const batch_map *map);

static inline void silence_set_held(supplier_silence *one, bool held, int64_t now) {
    if (held || one->held_until == NEVER) one->held_until = held ? NEVER : now;
}

/* Tells one listener of all that is silent, and as RESUMED of all that is keeping its interval. */
void silence_list(const silence *self, presence_listener *to);
/* An array of what is silent; NULL when out of memory. */
json_t *silence_report(const silence *self);

#endif
