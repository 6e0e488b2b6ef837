/* Strings and numbers as JSON text. The output is valid UTF-8 in any locale, and safe to show. */
#ifndef SCHEMAS_JSON_TEXT_H
#define SCHEMAS_JSON_TEXT_H

#include "base/buffer.h"

/* In quotes. Control characters (DEL and C1 too), line separators and the marks that reverse text
 * are escaped, and U+FFFD replaces what is not UTF-8. */
void json_put_string(buffer *out, const char *text, size_t length);

/* In the fewest digits that read back as the same value, and always with a point or an exponent, so
 * that it does not read back as an integer: 2.0, 3.7, 1e+30. The three values that JSON lacks are
 * the strings "NaN", "Infinity" and "-Infinity". */
void json_put_double(buffer *out, double value);
void json_put_float(buffer *out, float value);

/* The number that json_put_float writes: 3.7 for the float nearest to 3.7. */
double json_float_as_printed(float value);

/* Appends text as it is. */
void json_put_raw(buffer *out, const char *text);

/* Appends `before` as it is, such as a key, and then `text` as a string. */
void json_put_text(buffer *out, const char *before, const char *text);

#endif
