/* Writes strings and numbers as JSON text. */
#include "schemas/json_text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

#include "base/text.h"

void json_put_raw(buffer *out, const char *text) {
    buffer_append(out, text, strlen(text));
}

static bool needs_escape(ucs4_t character) {
    return text_is_unsafe(character) || character == '"' || character == '\\';
}

static void put_escape(buffer *out, ucs4_t character) {
    static const char plain[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *found = character && character < 0x80 ? strchr(plain, (int)character) : NULL;
    char escape[16];
    if (found)
        snprintf(escape, sizeof escape, "\\%c", letters[found - plain]);
    else
        snprintf(escape, sizeof escape, "\\u%04x", character);
    json_put_raw(out, escape);
}

void json_put_string(buffer *out, const char *text, size_t length) {
    buffer_append(out, "\"", 1);
    size_t written = 0;
    for (size_t at = 0; at < length;) {
        ucs4_t character = (uint8_t)text[at];
        int size = 1;
        if (character >= 0x80)
            size = u8_mbtoucr(&character, (const uint8_t *)text + at, length - at);
        if (size > 0 && !needs_escape(character)) {
            at += (size_t)size;
            continue;
        }
        buffer_append(out, text + written, at - written);
        if (size > 0)
            put_escape(out, character);
        else
            json_put_raw(out, "\xef\xbf\xbd");
        at += size > 0 ? (size_t)size : 1;
        written = at;
    }
    if (written < length) buffer_append(out, text + written, length - written);
    buffer_append(out, "\"", 1);
}

/* Most JSON readers get a float by way of a double, and rounding twice can give another float. */
static bool reads_back(const char *text, double value, bool wide) {
    double read = strtod(text, NULL);
    return wide ? read == value : (float)read == (float)value && strtof(text, NULL) == (float)value;
}

enum { REAL_TEXT_SIZE = 64 };

/* A finite number, with the locale's decimal point. %g drops trailing zeros, so the digits that
 * every normal number keeps cover all shorter forms at once. */
static void write_fewest_digits(char text[REAL_TEXT_SIZE], double value, bool wide) {
    int digits = wide ? DBL_DIG : FLT_DIG;
    if (fabs(value) < (wide ? DBL_MIN : FLT_MIN)) digits = 1;
    do snprintf(text, REAL_TEXT_SIZE, "%.*g", digits, value);
    while (!reads_back(text, value, wide) && ++digits <= DBL_DECIMAL_DIG);
}

static void put_real(buffer *out, double value, bool wide) {
    if (!isfinite(value)) {
        json_put_raw(out, isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
        return;
    }
    char text[REAL_TEXT_SIZE];
    write_fewest_digits(text, value, wide);
    if (fabs(value) >= 1 && fabs(value) < 1e15 && strchr(text, 'e'))
        snprintf(text, sizeof text, "%.0f", strtod(text, NULL));

    /* Up to here the decimal point was the locale's, which may take several bytes. */
    size_t whole = strspn(text, "-0123456789");
    buffer_append(out, text, whole);
    if (text[whole] != 'e') json_put_raw(out, text[whole] ? "." : ".0");
    json_put_raw(out, text + whole + strcspn(text + whole, "0123456789e"));
}

void json_put_double(buffer *out, double value) {
    put_real(out, value, true);
}

void json_put_float(buffer *out, float value) {
    put_real(out, value, false);
}

double json_float_as_printed(float value) {
    if (!isfinite(value)) return value;
    char text[REAL_TEXT_SIZE];
    write_fewest_digits(text, value, false);
    return strtod(text, NULL);
}

void json_put_text(buffer *out, const char *before, const char *text) {
    json_put_raw(out, before);
    json_put_string(out, text, strlen(text));
}
