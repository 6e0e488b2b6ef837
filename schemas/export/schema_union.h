/* One schema that holds the messages and enums of several types, so that they can share files.
 * It needs no edition, so that any protoc compiles those: a message that mixes the features of
 * proto2 and proto3 counts as proto2. */
#ifndef SCHEMAS_EXPORT_SCHEMA_UNION_H
#define SCHEMAS_EXPORT_SCHEMA_UNION_H

#include <ncs/type.h>

/* Where the types have different versions of a message or enum, the union has the fields or labels
 * of them all. NCS_CONFLICT if no one version can stand for them. There must be at least one type,
 * and none may be opaque. The caller releases `united`, which has the first one's name. */
ncs_status schema_union_make(const ncs_type *const *types, size_t count, ncs_type **united);

#endif
