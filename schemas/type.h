/* What the service and the library need of a type beyond the public <ncs/type.h>. */
#ifndef SCHEMAS_TYPE_H
#define SCHEMAS_TYPE_H

#include <ncs/type.h>

enum { TYPE_MAX_NAME = 255, TYPE_MAX_SCHEMA = 1024 * 1024, TYPE_MAX_DEPTH = 64 };

/* Builds a type from what a peer sent, trusting none of it. No bytes make an opaque type. */
ncs_status type_decode(const char *name, const uint8_t *schema, size_t size, ncs_type **type);

/* The schema as it travels: an encoded ncs.Schema, borrowed. Its size is 0 for an opaque type. */
const uint8_t *type_schema(const ncs_type *type, size_t *size);

/* Whether both have the same name and the same encoded schema. */
bool type_equal(const ncs_type *one, const ncs_type *other);

/* NCS_CONFLICT, naming the field, if a reader of one would misread a body written with the other.
 * Added and removed fields are no conflict unless they are proto2 required ones, and an opaque type
 * conflicts with nothing. */
ncs_status type_check_compatible(const ncs_type *offered, const ncs_type *in_use);

/* Whether a body of this type could nest past TYPE_MAX_DEPTH, as a recursive type's can. */
bool type_may_nest_too_deep(const ncs_type *type);

/* NCS_TOO_LARGE if the body nests past TYPE_MAX_DEPTH, and NCS_INVALID if it is malformed.
 * protobuf-c has no recursion limit, so this comes before unpacking a type that may. */
ncs_status type_check_depth(const ncs_type *type, const uint8_t *body, size_t size);

#endif
