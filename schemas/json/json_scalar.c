/* JSON values read as protobuf's numbers, booleans, enums and map keys. */
#include "schemas/json/json_scalar.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"
#include "base/text.h"
#include "schemas/json_text.h"

enum { LONGEST_QUOTE = 60 };

static void describe(buffer *out, const json_t *value) {
    if (json_is_string(value)) {
        size_t length = json_string_length(value);
        json_put_string(out, json_string_value(value), MIN(length, LONGEST_QUOTE));
        if (length > LONGEST_QUOTE) json_put_raw(out, "...");
    } else if (json_is_integer(value)) {
        buffer_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else if (json_is_real(value)) {
        json_put_double(out, json_real_value(value));
    } else if (json_is_boolean(value)) {
        json_put_raw(out, json_is_true(value) ? "true" : "false");
    } else {
        json_put_raw(out, json_is_null(value)    ? "null"
                          : json_is_array(value) ? "a list"
                                                 : "an object");
    }
}

void scalar_explain(const field_path *path, const char *wanted, const json_t *value) {
    buffer found = {0};
    describe(&found, value);
    buffer_append(&found, "", 1);
    error_set("%s%s: expected %s, not %s", path ? "field " : "the body",
              field_path_format(path).text, wanted, found.failed ? "this" : (char *)found.data);
    buffer_free(&found);
}

/* The text of a string with no NUL in it, and otherwise NULL. */
static const char *text_of(const json_t *value) {
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

/* A number, bare or quoted. jansson reads the quoted one too, as strtod depends on the locale. */
static bool read_real(const json_t *value, double *real) {
    const char *text = text_of(value);
    if (!text) {
        *real = json_number_value(value);
        return json_is_number(value);
    }
    if (text[strspn(text, "+-.0123456789eE")]) return false;
    json_t *inner = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    *real = json_number_value(inner);
    bool read = inner != NULL;
    json_decref(inner);
    return read;
}

static ncs_status real_from_json(const model_field *field, const json_t *value,
                                 const field_path *path, uint64_t *bits) {
    const char *text = text_of(value);
    double real = 0;
    if (text && strcmp(text, "NaN") == 0)
        real = NAN;
    else if (text && strcmp(text + (*text == '-'), "Infinity") == 0)
        real = *text == '-' ? -INFINITY : INFINITY;
    else if (!read_real(value, &real))
        return fail_value(path, "a number", value);
    if (field->type == FIELD_DOUBLE) {
        memcpy(bits, &real, sizeof real);
        return NCS_OK;
    }
    /* FLT_MAX prints as a little more than itself; this is where rounding stops reaching it. */
    if (isfinite(real) && fabs(real) >= 0x1.ffffffp127)
        return fail_value(path, "a float, of at most 3.4028235e+38", value);
    float narrow = (float)real;
    uint32_t narrow_bits = 0;
    memcpy(&narrow_bits, &narrow, sizeof narrow);
    *bits = narrow_bits;
    return NCS_OK;
}

typedef struct whole_number {
    bool negative;
    uint64_t size;
} whole_number;

static bool read_digits(const char *text, whole_number *number) {
    *number = (whole_number){.negative = *text == '-'};
    text += number->negative;
    if (!*text) return false;
    for (; *text; text++)
        if (*text < '0' || *text > '9' || __builtin_mul_overflow(number->size, 10, &number->size) ||
            __builtin_add_overflow(number->size, *text - '0', &number->size))
            return false;
    return true;
}

/* A number with a point or an exponent passes only where a double is sure to hold it exactly. */
static bool read_whole(const json_t *value, whole_number *number) {
    if (json_is_integer(value)) {
        json_int_t integer = json_integer_value(value);
        *number = (whole_number){integer < 0, integer < 0 ? -(uint64_t)integer : (uint64_t)integer};
        return true;
    }
    const char *text = text_of(value);
    if (text && read_digits(text, number)) return true;
    double real = 0;
    if (!read_real(value, &real) || fabs(real) >= 0x1p53 || real != trunc(real)) return false;
    *number = (whole_number){real < 0, (uint64_t)fabs(real)};
    return true;
}

static bool encode_whole(const model_field *field, whole_number number, uint64_t *bits) {
    uint64_t most = model_traits(field->type)->wide ? UINT64_MAX : UINT32_MAX;
    bool negative = number.negative && number.size;
    if (field->holds == HOLDS_INTEGER) most = most / 2 + negative;
    if (number.size > most || (negative && field->holds == HOLDS_NATURAL)) return false;
    if (field->type == FIELD_SINT32 || field->type == FIELD_SINT64)
        *bits = number.size * 2 - negative;
    else
        *bits = negative ? -number.size : number.size;
    return true;
}

static const char *describe_range(const model_field *field) {
    bool wide = model_traits(field->type)->wide;
    if (field->holds == HOLDS_NATURAL)
        return wide ? "an integer from 0 to 18446744073709551615"
                    : "an integer from 0 to 4294967295";
    return wide ? "an integer from -9223372036854775808 to 9223372036854775807"
                : "an integer from -2147483648 to 2147483647";
}

static ncs_status fail_label(const model_enum *enumeration, const json_t *value,
                             const field_path *path) {
    const char *text = text_of(value);
    spelling nearest = {.word = text};
    char wanted[600];
    size_t used = (size_t)snprintf(wanted, sizeof wanted, "a label of %s (", enumeration->name);
    size_t listed = 0;
    for (size_t i = 0; i < enumeration->label_count; i++) {
        const char *label = enumeration->labels[i].name;
        if (text) spelling_offer(&nearest, label);
        if (listed == i && used + strlen(label) < sizeof wanted / 2)
            used += (size_t)snprintf(wanted + used, sizeof wanted - used, "%s%s",
                                     listed++ ? ", " : "", label);
    }
    snprintf(wanted + used, sizeof wanted - used, "%s)",
             listed < enumeration->label_count ? " ..." : "");
    scalar_explain(path, wanted, value);
    if (nearest.best) error_set("%s; did you mean \"%s\"?", ncs_last_error(), nearest.best);
    return NCS_INVALID;
}

ncs_status scalar_from_json(const model_field *field, const json_t *value, const field_path *path,
                            uint64_t *bits) {
    *bits = 0;
    if (field->holds == HOLDS_REAL) return real_from_json(field, value, path, bits);
    if (field->type == FIELD_BOOL) {
        *bits = json_is_true(value);
        return json_is_boolean(value) ? NCS_OK : fail_value(path, "true or false", value);
    }
    if (field->enumeration) {
        const char *text = text_of(value);
        const model_label *label = text ? model_label_named(field->enumeration, text) : NULL;
        if (label) *bits = (uint64_t)(int64_t)label->number;
        if (label || (field->enumeration->is_null && json_is_null(value))) return NCS_OK;
    }
    whole_number number;
    if (read_whole(value, &number) && encode_whole(field, number, bits)) return NCS_OK;
    if (field->enumeration) return fail_label(field->enumeration, value, path);
    if (model_traits(field->type)->wide && fabs(json_real_value(value)) >= 0x1p53)
        return fail_value(path, "all the digits of so large an integer, in quotes", value);
    return fail_value(path, describe_range(field), value);
}

ncs_status scalar_from_digits(const model_field *field, const char *digits, const field_path *path,
                              uint64_t *bits) {
    whole_number number;
    if (read_digits(digits, &number) && encode_whole(field, number, bits)) return NCS_OK;
    return fail(NCS_INVALID, "%s%s: expected %s, not %.*s%s", path ? "field " : "the body",
                field_path_format(path).text, describe_range(field), LONGEST_QUOTE, digits,
                strlen(digits) > LONGEST_QUOTE ? "..." : "");
}

ncs_status scalar_from_key(const model_field *field, const char *key, const field_path *path,
                           uint64_t *bits) {
    bool boolean = field->type == FIELD_BOOL;
    if (boolean) {
        *bits = strcmp(key, "true") == 0;
        if (*bits || strcmp(key, "false") == 0) return NCS_OK;
    } else {
        /* One spelling for each number, so that jansson's check for duplicate keys is enough. */
        bool padded = key[*key == '-'] == '0' && key[1];
        whole_number number;
        if (!padded && read_digits(key, &number) && encode_whole(field, number, bits))
            return NCS_OK;
    }
    return fail(NCS_INVALID, "field %s: the key must be %s%s", field_path_format(path).text,
                boolean ? "true or false" : describe_range(field),
                boolean ? "" : ", with no leading zeros");
}

const char *json_syntax_remedy(const json_error_t *error, const char *text, size_t length) {
    if (!strstr(error->text, "invalid token")) return "";
    /* It stops after a word, or after the sign before one. */
    size_t start = MIN((size_t)error->position, length), end = start;
    while (start > 0 && isalpha((unsigned char)text[start - 1])) start--;
    while (end < length && isalpha((unsigned char)text[end])) end++;
    static const char *const words[] = {"NaN", "Inf", "Infinity"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (end - start == strlen(words[i]) && !strncasecmp(text + start, words[i], end - start))
            return "; JSON has no such number, so put it in quotes: \"NaN\", \"Infinity\" or "
                   "\"-Infinity\"";
    }
    return "";
}
