/* Prints and parses the strings that stand for protobuf's Timestamp, Duration and FieldMask in
 * JSON. */
#include "schemas/json/well_known_text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"

#define FIRST_SECOND INT64_C(-62135596800)     /* 0001-01-01T00:00:00Z */
#define LAST_SECOND INT64_C(253402300799)      /* 9999-12-31T23:59:59Z */
#define LONGEST_DURATION INT64_C(315576000000) /* 10,000 years */

static bool is_digit(int character) {
    return character >= '0' && character <= '9';
}

static bool is_lower(int character) {
    return character >= 'a' && character <= 'z';
}

/* With 0, 3, 6 or 9 digits. */
static void put_fraction(buffer *out, int64_t nanos) {
    int digits = 9;
    for (; digits && nanos % 1000 == 0; digits -= 3) nanos /= 1000;
    if (digits) buffer_printf(out, ".%0*" PRId64, digits, nanos);
}

bool known_put_timestamp(buffer *out, known_time time) {
    time_t seconds = time.seconds;
    struct tm parts;
    if (time.seconds < FIRST_SECOND || time.seconds > LAST_SECOND || time.nanos < 0 ||
        time.nanos >= SECOND || !gmtime_r(&seconds, &parts))
        return false;
    buffer_printf(out, "%04d-%02d-%02dT%02d:%02d:%02d", parts.tm_year + 1900, parts.tm_mon + 1,
                  parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
    put_fraction(out, time.nanos);
    buffer_append(out, "Z", 1);
    return true;
}

bool known_put_duration(buffer *out, known_time time) {
    bool negative = time.seconds < 0 || time.nanos < 0;
    if (time.seconds < -LONGEST_DURATION || time.seconds > LONGEST_DURATION ||
        imaxabs(time.nanos) >= SECOND || (negative && (time.seconds > 0 || time.nanos > 0)))
        return false;
    buffer_printf(out, "%s%jd", negative ? "-" : "", imaxabs(time.seconds));
    put_fraction(out, imaxabs(time.nanos));
    buffer_append(out, "s", 1);
    return true;
}

bool known_put_mask_path(buffer *out, const uint8_t *path, size_t size) {
    for (size_t i = 0; i < size; i++) {
        uint8_t letter = path[i];
        if (letter == '_' && i + 1 < size && is_lower(path[i + 1]))
            letter = (uint8_t)(path[++i] - 'a' + 'A');
        else if (!is_lower(letter) && !is_digit(letter) && letter != '.')
            return false;
        buffer_append(out, &letter, 1);
    }
    return size > 0;
}

bool known_parse_mask_path(buffer *out, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++) {
        char letter = text[i];
        if (letter >= 'A' && letter <= 'Z') {
            buffer_append(out, "_", 1);
            letter = (char)(letter - 'A' + 'a');
        }
        if (!is_lower(letter) && !is_digit(letter) && letter != '.') return false;
        buffer_append(out, &letter, 1);
    }
    return length > 0;
}

static bool take_fraction(const char **text, int64_t *nanos) {
    *nanos = 0;
    if (**text != '.') return true;
    int64_t scale = SECOND;
    for (++*text; is_digit(**text) && scale > 1; ++*text) {
        scale /= 10;
        *nanos += (**text - '0') * scale;
    }
    return scale < SECOND;
}

/* Whether the text starts with `shape`, in which 0 stands for any digit, and T for t too. */
static bool has_shape(const char *text, const char *shape) {
    for (; *shape; shape++, text++) {
        bool fits =
            *shape == '0' ? is_digit(*text) : *text == *shape || (*shape == 'T' && *text == 't');
        if (!fits) return false;
    }
    return true;
}

/* Protobuf refuses the looser forms that parse_rfc3339 takes, a leap second, and more than nine
 * digits of a fraction. */
static bool is_strict_timestamp(const char *text) {
    static const char start[] = "0000-00-00T00:00:00";
    if (!has_shape(text, start)) return false;
    text += strlen(start);
    int64_t nanos = 0;
    if (text[-2] > '5' || !take_fraction(&text, &nanos)) return false;
    return *text == 'Z' || *text == 'z' || has_shape(text, "+00:00") || has_shape(text, "-00:00");
}

bool known_parse_timestamp(const char *text, known_time *time) {
    return is_strict_timestamp(text) && parse_rfc3339(text, &time->seconds, &time->nanos) &&
           time->seconds >= FIRST_SECOND && time->seconds <= LAST_SECOND;
}

bool known_parse_duration(const char *text, known_time *time) {
    bool negative = *text == '-';
    text += negative;
    if (!is_digit(*text)) return false;
    for (time->seconds = 0; is_digit(*text); text++) {
        time->seconds = time->seconds * 10 + (*text - '0');
        if (time->seconds > LONGEST_DURATION) return false;
    }
    if (!take_fraction(&text, &time->nanos)) return false;
    if (negative) *time = (known_time){-time->seconds, -time->nanos};
    return strcmp(text, "s") == 0;
}
