/* The pairs of type and domain that a real-time supplier may publish. Entries are added under the
 * client's lock and never change or leave, so finding one needs no lock. */
#ifndef CLIENT_DECLARED_H
#define CLIENT_DECLARED_H

#include <stdatomic.h>

#include "clients/c/supplier/offers.h"

enum { DECLARED_BUCKETS = 256 };

typedef struct declared_type {
    struct declared_type *next;
    const ProtobufCMessageDescriptor *descriptor; /* NULL if it was declared for bytes */
    ncs_type *type;
    type_offer *offer;       /* only its constant members may be read without the lock */
    _Atomic uint64_t *count; /* of events: the `own_count` of the first entry with its type name */
    _Atomic uint64_t own_count;
} declared_type;

/* Start from {0}. */
typedef struct declared {
    declared_type *_Atomic buckets[DECLARED_BUCKETS];
} declared;

/* Both go by the descriptor, or if that is NULL by the type. Finding gives NULL for none. */
const declared_type *declared_find(const declared *self,
                                   const ProtobufCMessageDescriptor *descriptor,
                                   const ncs_type *type, const char *domain);
ncs_status declared_add(declared *self, const ProtobufCMessageDescriptor *descriptor,
                        const ncs_type *type, type_offer *offer);

void declared_free(declared *self);

#endif
