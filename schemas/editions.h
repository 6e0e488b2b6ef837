/* The features of protobuf's editions, resolved over the descriptors of a FileDescriptorSet. Start
 * with features_of_file, and pass a copy down through each message and oneof to a field or an enum.
 * proto2 and proto3 resolve as the editions that they stand for. */
#ifndef SCHEMAS_EDITIONS_H
#define SCHEMAS_EDITIONS_H

#include "schemas/record.h"

/* Numbered as in descriptor.proto. */
enum { EDITION_PROTO2 = 998, EDITION_PROTO3 = 999, EDITION_2023 = 1000, EDITION_2024 = 1001 };
enum { FEATURE_PRESENCE = 1, FEATURE_ENUM, FEATURE_REPEATED, FEATURE_UTF8, FEATURE_MESSAGE };
enum { PRESENCE_EXPLICIT = 1, PRESENCE_IMPLICIT = 2, PRESENCE_REQUIRED = 3 };
enum { ENUM_OPEN = 1, ENUM_CLOSED = 2, REPEATED_PACKED = 1, REPEATED_EXPANDED = 2 };
enum { UTF8_VERIFY = 2, UTF8_NONE = 3, MESSAGE_PREFIXED = 1, MESSAGE_DELIMITED = 2 };

typedef struct feature_set {
    uint64_t edition; /* 0 if the file's syntax is unknown or it does not say */
    uint8_t presence;
    bool closed, packed, checks_utf8, delimited;
} feature_set;

/* The kinds of descriptor that can set features. */
typedef enum feature_scope {
    SCOPE_FILE,
    SCOPE_MESSAGE,
    SCOPE_ONEOF,
    SCOPE_FIELD,
    SCOPE_ENUM,
} feature_scope;

/* From a FileDescriptorProto. This and the next give NCS_INVALID for malformed bytes, and
 * NCS_UNSUPPORTED for a value that the feature does not have. */
ncs_status features_of_file(const field_record *file, feature_set *features);

/* Applies what the descriptor sets to the features of its parent. For a field, that includes the
 * older spellings: `required`, proto3's `optional`, `packed` and `group`. Whether a feature applies
 * is for the caller to say: a list has no presence, and a map is never delimited. */
ncs_status features_inherit(feature_set *features, feature_scope scope,
                            const field_record *descriptor);

/* NCS_UNSUPPORTED, naming `owner`, unless the edition is one of the four above. */
ncs_status features_check_edition(const feature_set *features, const char *owner);

/* Appends to a descriptor its options' record that sets one feature. Protobuf merges such records.
 */
void features_put(buffer *out, feature_scope scope, uint32_t feature, uint32_t value);

#endif
