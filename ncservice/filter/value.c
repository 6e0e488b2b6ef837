/* The values that a filter computes with: their order and their arithmetic. */
#include "ncservice/filter/value.h"

#include <math.h>

#include "base/macros.h"
#include "ncservice/filter/decimal.h"
#include "schemas/json_text.h"

enum { STEPS_FOR_DIGITS = 4, STEPS_TO_PRINT = 400 };

static double widen(const filter_value *number) {
    if (number->kind == VALUE_REAL) return number->real;
    return number->negative ? -(double)number->magnitude : (double)number->magnitude;
}

static double as_real(const filter_value *number, body_work *work) {
    if (!number->is_float) return widen(number);
    double printed = 0;
    bool known = decimal_of_float((float)number->real, &printed);
    body_work_add(work, known ? STEPS_FOR_DIGITS : STEPS_TO_PRINT);
    return known ? printed : json_float_as_printed((float)number->real);
}

static value_order compare_reals(double one, double other) {
    if (one < other) return ORDER_LESS;
    if (one > other) return ORDER_GREATER;
    return one == other ? ORDER_EQUAL : ORDER_NONE;
}

/* A float prints as a number that rounds to it. So its digits matter only against another number
 * that rounds to it too. */
static value_order compare_numbers(const filter_value *one, const filter_value *other,
                                   body_work *work) {
    double left = widen(one), right = widen(other);
    if (one->is_float != other->is_float && (float)left == (float)right)
        return compare_reals(as_real(one, work), as_real(other, work));
    return compare_reals(left, right);
}

filter_value value_to_seek(const filter_value *wanted, const model_field *field, body_work *work) {
    if (field->type != FIELD_FLOAT)
        return wanted->is_float ? value_real(as_real(wanted, work)) : *wanted;
    filter_value nearest = {.kind = VALUE_REAL, .is_float = true, .real = (float)widen(wanted)};
    if (compare_numbers(&nearest, wanted, work) != ORDER_EQUAL) nearest.real = NAN;
    return nearest;
}

static value_order compare_strings(const filter_value *one, const filter_value *other) {
    int order = memcmp(one->text, other->text, MIN(one->size, other->size));
    if (order) return order < 0 ? ORDER_LESS : ORDER_GREATER;
    if (one->size == other->size) return ORDER_EQUAL;
    return one->size < other->size ? ORDER_LESS : ORDER_GREATER;
}

value_order value_compare(const filter_value *one, const filter_value *other, body_work *work) {
    if (one->kind == VALUE_STRING && other->kind == VALUE_STRING) {
        body_work_add(work, MIN(one->size, other->size) / BODY_BYTES_PER_STEP);
        return compare_strings(one, other);
    }
    if (one->kind > VALUE_ENUM || other->kind > VALUE_ENUM) return ORDER_MISMATCH;
    if (one->kind == VALUE_REAL || other->kind == VALUE_REAL)
        return compare_numbers(one, other, work);
    if (one->kind == VALUE_ENUM && other->kind == VALUE_ENUM &&
        one->enumeration != other->enumeration)
        return ORDER_MISMATCH;
    return value_compare_whole(one, other);
}

static value_outcome calculate_reals(filter_value *total, char symbol, double right,
                                     body_work *work) {
    double left = as_real(total, work);
    if (symbol == '/' && right == 0) return OUTCOME_ZERO_DIVISOR;
    *total = value_real(symbol == '+'   ? left + right
                        : symbol == '-' ? left - right
                        : symbol == '*' ? left * right
                                        : left / right);
    return OUTCOME_DONE;
}

static value_outcome calculate_whole(filter_value *total, char symbol,
                                     const filter_value *operand) {
    uint64_t left = total->magnitude, right = operand->magnitude, magnitude = 0;
    bool signs_differ = total->negative != operand->negative, negative = total->negative;
    if (symbol == '*') {
        if (__builtin_mul_overflow(left, right, &magnitude)) return OUTCOME_OVERFLOW;
        negative = signs_differ;
    } else if (symbol == '/') {
        if (!right) return OUTCOME_ZERO_DIVISOR;
        magnitude = left / right;
        negative = signs_differ;
    } else if (signs_differ == (symbol == '-')) { /* both pull the same way */
        if (__builtin_add_overflow(left, right, &magnitude)) return OUTCOME_OVERFLOW;
    } else if (left >= right) {
        magnitude = left - right;
    } else {
        magnitude = right - left;
        negative = !negative;
    }
    if (negative && magnitude > VALUE_MOST_NEGATIVE) return OUTCOME_OVERFLOW;
    *total = value_natural(magnitude);
    total->negative = negative && magnitude;
    return OUTCOME_DONE;
}

value_outcome value_calculate(filter_value *total, char symbol, const filter_value *operand,
                              body_work *work) {
    if (total->kind > VALUE_REAL || operand->kind > VALUE_REAL) return OUTCOME_MISMATCH;
    if (total->kind == VALUE_REAL || operand->kind == VALUE_REAL)
        return calculate_reals(total, symbol, as_real(operand, work), work);
    return calculate_whole(total, symbol, operand);
}
