/* What a reader gets for a field that is not on the wire. A literal may come from any peer, so one
 * that makes no sense equals only the same text. */
#include "schemas/defaults.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* In proto2 an enum's default is the label declared first, and protobuf-c sorts the labels. So a
 * schema states that default as if it were declared. Those of release 0.1.0 do not, nor can
 * protobuf-c tell it for a member of a oneof. */
static bool is_unknown(scalar_field of) {
    return of.field->enumeration && of.owner->proto2 && !of.field->default_literal;
}

static const char *literal_of(const model_field *field) {
    if (field->default_literal) return field->default_literal;
    if (field->holds == HOLDS_BYTES) return "\"\"";
    return field->type == FIELD_BOOL ? "false" : "0";
}

static bool read_label(const model_field *field, int32_t *number) {
    *number = 0;
    if (!field->default_literal) return true;
    const model_label *label = model_label_named(field->enumeration, field->default_literal);
    if (label) *number = label->number;
    return label != NULL;
}

static bool may_be(scalar_field unknown, scalar_field other) {
    int32_t number = 0;
    return is_unknown(other) || (read_label(other.field, &number) &&
                                 model_label_numbered(unknown.field->enumeration, number));
}

static bool labels_agree(scalar_field one, scalar_field other) {
    if (is_unknown(one)) return may_be(one, other);
    if (is_unknown(other)) return may_be(other, one);
    int32_t number = 0, other_number = 0;
    if (read_label(one.field, &number) && read_label(other.field, &other_number))
        return number == other_number;
    return strcmp(literal_of(one.field), literal_of(other.field)) == 0;
}

static bool read_integer(const char *literal, unsigned long long *bits) {
    char *end = NULL;
    errno = 0;
    *bits = strtoull(literal, &end, 0); /* a negative one wraps, to its two's complement */
    return !*end && !errno;
}

static bool integers_agree(const char *one, const char *other) {
    unsigned long long bits = 0, other_bits = 0;
    return read_integer(one, &bits) && read_integer(other, &other_bits) && bits == other_bits;
}

static bool read_real(const char *literal, bool wide, double *value) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return false;
    char *end = NULL;
    *value = strtod_l(literal, &end, plain);
    if (!wide) *value = (float)*value;
    freelocale(plain);
    return !*end;
}

/* protobuf-c writes a float's default into its code with 6 digits, and a double's with 15. */
static double shorten_real(double value, bool wide) {
    char text[64];
    snprintf(text, sizeof text, "%.*g", wide ? DBL_DIG : FLT_DIG, value);
    double read = strtod(text, NULL);
    return wide ? read : (float)read;
}

static bool reals_agree(const char *one, const char *other, bool wide) {
    double value = 0, other_value = 0;
    if (!read_real(one, wide, &value) || !read_real(other, wide, &other_value)) return false;
    return value == other_value || (isnan(value) && isnan(other_value)) ||
           shorten_real(value, wide) == other_value || value == shorten_real(other_value, wide);
}

/* Up to `most` digits of a base that is at most 16. */
static int take_digits(const char **at, int base, int most) {
    static const char digits[] = "0123456789abcdef";
    int value = 0;
    for (; most > 0; most--, ++*at) {
        const char *digit = memchr(digits, tolower((unsigned char)**at), (size_t)base);
        if (!digit) break;
        value = value * base + (int)(digit - digits);
    }
    return value & UINT8_MAX;
}

/* The next byte of a quoted literal, or EOF at its end. */
static int take_byte(const char **at) {
    static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
    if (!**at || !(*at)[1]) return EOF;
    if (**at != '\\') return (unsigned char)*(*at)++;
    ++*at;
    if (**at >= '0' && **at <= '7') return take_digits(at, 8, 3);
    char escaped = *(*at)++;
    if (escaped == 'x' || escaped == 'X') return take_digits(at, 16, 2);
    const char *letter = strchr(letters, escaped);
    return letter ? meanings[letter - letters] : (unsigned char)escaped;
}

void default_put_unquoted(buffer *out, const char *literal) {
    if (*literal++ != '"') return;
    for (int byte; (byte = take_byte(&literal)) != EOF;)
        buffer_append(out, &(uint8_t){(uint8_t)byte}, 1);
}

/* In protobuf-c a string ends at its first NUL. */
static bool bytes_agree(const char *one, const char *other, bool is_string) {
    if (*one++ != '"' || *other++ != '"') return false;
    for (;;) {
        int byte = take_byte(&one), other_byte = take_byte(&other);
        if (byte == EOF || other_byte == EOF)
            return byte == other_byte || (is_string && (!byte || !other_byte));
        if (byte != other_byte) return false;
    }
}

bool defaults_agree(scalar_field one, scalar_field other) {
    const model_field *field = one.field;
    if (field->enumeration) return labels_agree(one, other);
    const char *literal = literal_of(field), *other_literal = literal_of(other.field);
    if (strcmp(literal, other_literal) == 0) return true;
    if (field->holds == HOLDS_BYTES)
        return bytes_agree(literal, other_literal, field->type == FIELD_STRING);
    if (field->holds == HOLDS_REAL)
        return reals_agree(literal, other_literal, field->type == FIELD_DOUBLE);
    return integers_agree(literal, other_literal);
}

const char *default_describe(scalar_field of) {
    return is_unknown(of) ? "of its first label" : literal_of(of.field);
}
