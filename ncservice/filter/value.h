/* The values that a filter computes with: their order and their arithmetic. */
#ifndef NCSERVICE_FILTER_VALUE_H
#define NCSERVICE_FILTER_VALUE_H

#include "schemas/body.h"

/* Numbers come first, then the other kinds that can be compared. */
typedef enum value_kind {
    VALUE_BOOLEAN,
    VALUE_INTEGER,
    VALUE_REAL,
    VALUE_ENUM,
    VALUE_STRING,
    VALUE_MESSAGE,
    VALUE_LIST,
    VALUE_MAP,
} value_kind;

/* Booleans, integers and enums are a sign and a magnitude, which covers int64 and uint64 alike.
 * Zero is never negative. A message, list or map is only its kind. */
typedef struct filter_value {
    value_kind kind;
    bool negative;
    bool is_float; /* `real` is a float, widened, and stands for the number that it prints as */
    union {
        uint64_t magnitude;
        double real;
        size_t size;
    };
    union {
        const model_enum *enumeration;
        const char *text; /* borrowed, never NULL, and with no NUL after it if from an event */
    };
} filter_value;

/* Bits, so that a comparison is the set of outcomes for which it holds. */
typedef enum value_order {
    ORDER_MISMATCH = 0,
    ORDER_LESS = 1,
    ORDER_EQUAL = 2,
    ORDER_GREATER = 4,
    ORDER_NONE = 8, /* one is a NaN */
} value_order;

typedef enum value_outcome {
    OUTCOME_DONE,
    OUTCOME_MISMATCH,
    OUTCOME_OVERFLOW,
    OUTCOME_ZERO_DIVISOR,
} value_outcome;

#define VALUE_MOST_NEGATIVE (UINT64_C(1) << 63)

static inline filter_value value_boolean(bool truth) {
    return (filter_value){.kind = VALUE_BOOLEAN, .magnitude = truth};
}

static inline filter_value value_natural(uint64_t number) {
    return (filter_value){.kind = VALUE_INTEGER, .magnitude = number};
}

static inline filter_value value_integer(int64_t number) {
    return (filter_value){.kind = VALUE_INTEGER,
                          .negative = number < 0,
                          .magnitude = number < 0 ? -(uint64_t)number : (uint64_t)number};
}

static inline filter_value value_real(double number) {
    return (filter_value){.kind = VALUE_REAL, .real = number};
}

static inline filter_value value_string(const void *text, size_t size) {
    return (filter_value){.kind = VALUE_STRING, .size = size, .text = text};
}

/* One value of a field, as the body's readers give it. */
static inline filter_value value_of_field(const model_field *field, const body_value *held) {
    if (field->holds == HOLDS_INTEGER) {
        filter_value value = value_integer(held->integer);
        value.enumeration = field->enumeration;
        if (field->enumeration) value.kind = VALUE_ENUM;
        return value;
    }
    if (field->holds == HOLDS_NATURAL)
        return field->type == FIELD_BOOL ? value_boolean(held->natural)
                                         : value_natural(held->natural);
    if (field->holds == HOLDS_REAL)
        return (filter_value){
            .kind = VALUE_REAL, .is_float = field->type == FIELD_FLOAT, .real = held->real};
    if (field->message) return (filter_value){.kind = VALUE_MESSAGE};
    return value_string(held->bytes.data, held->bytes.size);
}

/* A value of the same kind as the field's own, or as its elements. */
static inline filter_value value_like_field(const model_field *field) {
    body_value zero = body_decode(field, 0, (const uint8_t *)"");
    return value_of_field(field, &zero);
}

/* For two values that both have a sign and a magnitude. */
static inline value_order value_compare_whole(const filter_value *one, const filter_value *other) {
    if (one->negative != other->negative) return one->negative ? ORDER_LESS : ORDER_GREATER;
    if (one->magnitude == other->magnitude) return ORDER_EQUAL;
    return (one->magnitude < other->magnitude) != one->negative ? ORDER_LESS : ORDER_GREATER;
}

/* This and the calls below add what a long string or a float's digits cost to `work`, if any. */
value_order value_compare(const filter_value *one, const filter_value *other, body_work *work);

/* A value that equals the same elements of the field as `wanted` does, but for which no float has
 * to be turned into decimal digits at each element. The two must be comparable. */
filter_value value_to_seek(const filter_value *wanted, const model_field *field, body_work *work);

/* Replaces `total` with itself + - * or / the operand. A mismatch leaves it as it was. */
value_outcome value_calculate(filter_value *total, char symbol, const filter_value *operand,
                              body_work *work);

#endif
