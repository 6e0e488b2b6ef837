/* Keeping a notice about a supplier, which the service and its clients both do. */
#ifndef SCHEMAS_SUPPLIER_NOTICE_H
#define SCHEMAS_SUPPLIER_NOTICE_H

#include <stdlib.h>

#include "base/identity.h"
#include "schemas/frame.h"

#define NOTICE_KIND(name) NCS__SUPPLIER_NOTICE__KIND__##name

/* A copy of the fields that this release knows, in one allocation to free(). Its identity is always
 * whole: a malformed one becomes zeros. NULL when out of memory. */
static inline Ncs__SupplierNotice *supplier_notice_copy(const Ncs__SupplierNotice *from) {
    Ncs__SupplierNotice *copy =
        calloc(1, sizeof *copy + sizeof(identity) + strlen(from->name) + strlen(from->host) +
                      strlen(from->type) + strlen(from->message) + 4);
    if (!copy) return NULL;
    *copy = *from;
    copy->base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&ncs__supplier_notice__descriptor);
    identity *who = (identity *)(copy + 1);
    identity_read(who, from->identity.data, from->identity.len);
    copy->identity = WIRE_IDENTITY(*who);
    char *next = (char *)(who + 1);
    char **texts[] = {&copy->name, &copy->host, &copy->type, &copy->message};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        size_t size = strlen(*texts[i]) + 1;
        *texts[i] = memcpy(next, *texts[i], size);
        next += size;
    }
    return copy;
}

/* Zeros if it is about no supplier. */
static inline identity supplier_notice_subject(const Ncs__SupplierNotice *notice) {
    identity who = {0};
    identity_read(&who, notice->identity.data, notice->identity.len);
    return who;
}

static inline bool supplier_notice_is_about(const Ncs__SupplierNotice *notice, identity who) {
    identity subject = supplier_notice_subject(notice);
    return identity_equal(&subject, &who);
}

#endif
