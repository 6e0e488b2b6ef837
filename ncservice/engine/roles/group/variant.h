/* A variant: the subscriptions, filters and limit that some of a group's workers have in common.
 *
 * Most groups have one. They have several during an upgrade, or where workers specialize. The group
 * is owed what any variant wants, within the loosest of their limits, and a job goes to a worker
 * whose variant wants it. So no worker can cost another its jobs.
 *
 * A variant outlasts its workers as long as the group itself would, unless one with workers wants
 * all that it does. One that its last worker has changed for another is retired: it takes no new
 * events, and stays for the jobs that it was owed. */
#ifndef ENGINE_VARIANT_H
#define ENGINE_VARIANT_H

#include "ncservice/engine/roles/group/group.h"

typedef struct variant {
    selector selector;
    group *group;
    uint64_t bit;     /* in a set of the group's variants */
    blob *stated;     /* the encoded Interest */
    bool provisional; /* no worker stated it; it wants everything until one comes */
    uint64_t limit;
    policy discard;
    uint64_t retired_at; /* position */
    timer lapse;
} variant;

/* Declares `each` and visits a group's variants, as LIST_EACH does. */
#define VARIANT_EACH(each, owner)                                                                  \
    LIST_EACH (each, &group_subscriber(owner)->selectors, variant, selector.in_subscriber)

/* Moves a worker from the variant `*own`, which may be NULL, to the one with its subscriptions,
 * which may be new. */
ncs_status variant_join(group *owner, const subscriber *joining, const Ncs__Interest *stated,
                        variant **own);
void variant_leave(variant *self);

/* Has the group take every event until a worker says what it wants. With `retired`, this only
 * provides for the jobs that it has already. */
ncs_status variant_add_everything(group *owner, bool retired);
/* The jobs that only it wanted are discarded as they come up. */
void variant_remove(variant *self, const char *cause);

/* Removes the variants that are no longer needed, and sets the lapse of those with no workers. */
void variants_review(group *owner);
/* Removes the retired variants whose jobs are all done. */
void variants_drop_spent(group *owner);
void variants_free(group *owner);

/* The set of variants whose workers may be given that event. If it is empty, nobody ever will be.
 * False when out of memory. */
bool variants_find_takers(group *owner, entry *batch, uint32_t index, uint64_t *takers);

/* One allocation to free(); NULL when out of memory. */
Ncs__StoredVariant **variants_to_store(const group *owner, size_t *count);
ncs_status variant_restore(group *owner, const Ncs__StoredVariant *stored);

#endif
