/* Resolves the features of protobuf's editions. */
#include "schemas/editions.h"

#include <inttypes.h>

#include "schemas/descriptor_proto.h"

/* The number of the options in each kind of descriptor, and that of the features in those. */
static const struct {
    uint32_t options, features;
} places[] = {
    [SCOPE_FILE] = {FILE_OPTIONS, 50},  [SCOPE_MESSAGE] = {MESSAGE_OPTIONS, 12},
    [SCOPE_ONEOF] = {ONEOF_OPTIONS, 1}, [SCOPE_FIELD] = {PART_OPTIONS, 21},
    [SCOPE_ENUM] = {ENUM_OPTIONS, 7},
};

/* Takes a record off the front of `rest`. If it is malformed, `rest` is left with its bytes. */
static bool take(field_record *rest, field_record *record) {
    if (!rest->bits) return false;
    const uint8_t *end = rest->data + rest->bits;
    if (!record_read(&rest->data, end, record)) return false;
    rest->bits = (uint64_t)(end - rest->data);
    return true;
}

static ncs_status check_ended(const field_record *rest) {
    return rest->bits ? fail(NCS_INVALID, "the descriptor set has malformed options") : NCS_OK;
}

static bool is(const field_record *record, uint32_t number, record_kind kind) {
    return record->number == number && record->kind == kind;
}

/* The other features, such as the naming style and those of one language, change no body. */
static ncs_status apply_features(feature_set *features, field_record rest) {
    static const uint8_t ranges[][2] = {
        [FEATURE_PRESENCE] = {PRESENCE_EXPLICIT, PRESENCE_REQUIRED},
        [FEATURE_ENUM] = {ENUM_OPEN, ENUM_CLOSED},
        [FEATURE_REPEATED] = {REPEATED_PACKED, REPEATED_EXPANDED},
        [FEATURE_UTF8] = {UTF8_VERIFY, UTF8_NONE},
        [FEATURE_MESSAGE] = {MESSAGE_PREFIXED, MESSAGE_DELIMITED},
    };
    for (field_record one; take(&rest, &one);) {
        if (one.kind != RECORD_VARINT || one.number > FEATURE_MESSAGE) continue;
        if (one.bits < ranges[one.number][0] || one.bits > ranges[one.number][1])
            return fail(NCS_UNSUPPORTED,
                        "the descriptor set gives feature %u the unknown value %" PRIu64,
                        one.number, one.bits);
        if (one.number == FEATURE_PRESENCE) features->presence = (uint8_t)one.bits;
        if (one.number == FEATURE_ENUM) features->closed = one.bits == ENUM_CLOSED;
        if (one.number == FEATURE_REPEATED) features->packed = one.bits == REPEATED_PACKED;
        if (one.number == FEATURE_UTF8) features->checks_utf8 = one.bits == UTF8_VERIFY;
        if (one.number == FEATURE_MESSAGE) features->delimited = one.bits == MESSAGE_DELIMITED;
    }
    return check_ended(&rest);
}

static ncs_status apply_options(feature_set *features, feature_scope scope, field_record rest) {
    /* A file of a later edition is refused only if a type needs it, whatever its features. */
    bool has_features = features->edition == EDITION_2023 || features->edition == EDITION_2024;
    ncs_status status = NCS_OK;
    for (field_record one; !status && take(&rest, &one);) {
        if (has_features && is(&one, places[scope].features, RECORD_BYTES))
            status = apply_features(features, one);
        if (scope == SCOPE_FIELD && is(&one, OPTION_PACKED, RECORD_VARINT))
            features->packed = one.bits != 0;
    }
    return status ? status : check_ended(&rest);
}

ncs_status features_inherit(feature_set *features, feature_scope scope,
                            const field_record *descriptor) {
    field_record rest = *descriptor;
    ncs_status status = NCS_OK;
    for (field_record one; !status && take(&rest, &one);) {
        if (is(&one, places[scope].options, RECORD_BYTES))
            status = apply_options(features, scope, one);
        if (scope != SCOPE_FIELD || one.kind != RECORD_VARINT) continue;
        if (one.number == PART_CARDINALITY && one.bits == DECLARED_REQUIRED)
            features->presence = PRESENCE_REQUIRED;
        if (one.number == PART_PROTO3_OPTIONAL && one.bits) features->presence = PRESENCE_EXPLICIT;
        if (one.number == PART_TYPE && one.bits == DECLARED_GROUP) features->delimited = true;
    }
    return status ? status : check_ended(&rest);
}

static bool says(const field_record *text, const char *word) {
    return text->bits == strlen(word) && memcmp(text->data, word, text->bits) == 0;
}

ncs_status features_of_file(const field_record *file, feature_set *features) {
    field_record syntax = {0};
    uint64_t edition = 0;
    for (field_record rest = *file, one; take(&rest, &one);) {
        if (is(&one, FILE_SYNTAX, RECORD_BYTES)) syntax = one;
        if (is(&one, FILE_EDITION, RECORD_VARINT)) edition = one.bits;
    }
    if (!syntax.bits || says(&syntax, "proto2"))
        edition = EDITION_PROTO2;
    else if (says(&syntax, "proto3"))
        edition = EDITION_PROTO3;
    else if (!says(&syntax, "editions"))
        edition = 0;
    bool proto2 = edition == EDITION_PROTO2;
    *features = (feature_set){
        .edition = edition,
        .presence = edition == EDITION_PROTO3 ? PRESENCE_IMPLICIT : PRESENCE_EXPLICIT,
        .closed = proto2,
        .packed = !proto2,
        .checks_utf8 = !proto2,
    };
    return features_inherit(features, SCOPE_FILE, file);
}

ncs_status features_check_edition(const feature_set *features, const char *owner) {
    if (features->edition >= EDITION_PROTO2 && features->edition <= EDITION_2024) return NCS_OK;
    return fail(NCS_UNSUPPORTED, "%.255s has %s; use proto2 or proto3, or edition 2023 or 2024",
                owner,
                features->edition > EDITION_2024 ? "an edition later than 2024"
                                                 : "an unknown syntax or edition");
}

void features_put(buffer *out, feature_scope scope, uint32_t feature, uint32_t value) {
    size_t options = record_begin(out, places[scope].options);
    size_t features = record_begin(out, places[scope].features);
    record_put_tag(out, feature, RECORD_VARINT);
    record_put_number(out, RECORD_VARINT, value);
    record_end(out, features);
    record_end(out, options);
}
