/* What the service and the library need of a type beyond the public <ncs/type.h>. */
#ifndef SCHEMAS_TYPE_H
#define SCHEMAS_TYPE_H

#include <ncs/type.h>

#include "schemas/type_limits.h"

/* Builds a type from what a peer sent, trusting none of it. No bytes make an opaque type. */
ncs_status type_decode(const char *name, const uint8_t *schema, size_t size, ncs_type **type);

/* The schema as it travels: an encoded ncs.Schema, borrowed. Its size is 0 for an opaque type. */
const uint8_t *type_schema(const ncs_type *type, size_t *size);

/* The decoded schema, which model.h describes. It is borrowed for as long as the type lives. */
const struct type_model *type_model_of(const ncs_type *type);

/* The event's own message, or NULL for an opaque type. */
const struct model_message *type_root(const ncs_type *type);

/* Whether both have the same name and the same encoded schema. */
bool type_equal(const ncs_type *one, const ncs_type *other);

/* NCS_CONFLICT, naming the field, if a reader of one would misread a body written with the other.
 * Added and removed fields are no conflict unless they are proto2 required ones, and an opaque type
 * conflicts with nothing. docs/reference/types.md has all the rules. */
ncs_status type_check_compatible(const ncs_type *offered, const ncs_type *in_use);

/* One half of type_check_compatible: NCS_CONFLICT, naming the field, if a reader with `reader`
 * would misread or refuse a body written with `written`. Either may be opaque, which is no
 * conflict. */
ncs_status type_check_readable(const ncs_type *written, const ncs_type *reader);

/* For two versions of a type, whether `one` is to be shown as the newest rather than `other`: it
 * has a schema and the other has none, or it has more fields and enum labels in all, those of
 * nested messages included. False if they have as many. */
bool type_is_more_complete(const ncs_type *one, const ncs_type *other);

/* Whether a body of this type could nest past TYPE_MAX_DEPTH, as a recursive type's can. */
bool type_may_nest_too_deep(const ncs_type *type);

/* NCS_TOO_LARGE if the body nests past TYPE_MAX_DEPTH, and NCS_INVALID if it is malformed.
 * protobuf-c has no recursion limit, so this comes before unpacking a type that may. */
ncs_status type_check_depth(const ncs_type *type, const uint8_t *body, size_t size);

#endif
