/* Parses and formats durations, sizes and times as people write them. */
#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/status.h"

typedef struct unit {
    int64_t scale;
    const char *names[6]; /* the first is the one printed */
} unit;

static const unit duration_units[] = {
    {86400 * SECOND, {"d", "day", "days"}},
    {3600 * SECOND, {"h", "hr", "hour", "hours"}},
    {60 * SECOND, {"min", "m", "mins", "minute", "minutes"}},
    {SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {MILLISECOND, {"ms", "msec", "millisecond", "milliseconds"}},
    {MICROSECOND, {"us", "µs", "μs", "usec", "microsecond", "microseconds"}},
    {1, {"ns", "nsec", "nanosecond", "nanoseconds"}},
    {0},
};

static const unit size_units[] = {
    {INT64_C(1) << 40, {"TiB", "T", "TB"}},
    {INT64_C(1) << 30, {"GiB", "G", "GB"}},
    {INT64_C(1) << 20, {"MiB", "M", "MB"}},
    {INT64_C(1) << 10, {"KiB", "K", "KB"}},
    {1, {"B", ""}},
    {0},
};

static int64_t find_scale(const unit *units, const char *name) {
    size_t length = strlen(name);
    while (length > 0 && name[length - 1] == ' ') length--;
    for (; units->scale; units++) {
        for (size_t i = 0; i < COUNT_OF(units->names) && units->names[i]; i++) {
            if (strlen(units->names[i]) == length && !strncasecmp(units->names[i], name, length))
                return units->scale;
        }
    }
    return 0;
}

/* Returns what follows the number, or NULL. strtod would obey the host program's locale, and read
 * "inf" and hexadecimal. */
static const char *read_decimal(const char *text, long double *value) {
    long double divisor = 1;
    bool point = false, digits = false;
    *value = 0;
    for (text += strspn(text, " "); isdigit((unsigned char)*text) || (*text == '.' && !point);
         text++) {
        if (*text == '.') {
            point = true;
            continue;
        }
        digits = true;
        *value = *value * 10 + (*text - '0');
        if (point) divisor *= 10;
    }
    *value /= divisor;
    return digits ? text + strspn(text, " ") : NULL;
}

static ncs_status scale_number(const char *text, long double value, int64_t scale, int64_t *out) {
    long double scaled = value * (long double)scale + 0.5L;
    if (!(scaled < (long double)INT64_MAX)) return fail(NCS_INVALID, "\"%s\" is too large", text);
    if (value > 0 && scaled < 1) return fail(NCS_INVALID, "\"%s\" is too small", text);
    *out = (int64_t)scaled;
    return NCS_OK;
}

ncs_status parse_duration(const char *text, int64_t bare_unit, int64_t *duration) {
    long double value = 0;
    const char *name = read_decimal(text, &value);
    if (name && !*name) {
        if (value > 0 && !bare_unit)
            return fail(NCS_INVALID, "\"%s\" needs a unit, as in \"%ss\" or \"%sms\"", text, text,
                        text);
        return scale_number(text, value, bare_unit, duration);
    }
    int64_t scale = name ? find_scale(duration_units, name) : 0;
    if (!scale)
        return fail(NCS_INVALID,
                    "\"%s\" is not a duration; write a number and one of ns, us, ms, s, min, h, d",
                    text);
    return scale_number(text, value, scale, duration);
}

unit_text format_duration(int64_t duration) {
    unit_text out = {"0"};
    if (duration == 0) return out;
    /* The largest unit that shows it exactly, so that the text parses back to the same value. */
    const unit *chosen = duration_units;
    while (duration % chosen->scale) chosen++;
    snprintf(out.text, sizeof out.text, "%" PRId64 "%s", duration / chosen->scale,
             chosen->names[0]);
    return out;
}

ncs_status parse_size(const char *text, uint64_t *size) {
    long double value = 0;
    const char *name = read_decimal(text, &value);
    int64_t scale = name ? find_scale(size_units, name) : 0;
    if (!scale)
        return fail(NCS_INVALID, "\"%s\" is not a size; write bytes, or a number and K, M, G or T",
                    text);
    int64_t bytes = 0;
    ncs_status status = scale_number(text, value, scale, &bytes);
    if (!status) *size = (uint64_t)bytes;
    return status;
}

unit_text format_size(uint64_t size) {
    unit_text out;
    const unit *chosen = size_units;
    while (chosen->scale > 1 && size < (uint64_t)chosen->scale) chosen++;
    uint64_t scale = (uint64_t)chosen->scale, tenths = size % scale * 10 / scale;
    if (tenths)
        snprintf(out.text, sizeof out.text, "%" PRIu64 ".%" PRIu64 " %s", size / scale, tenths,
                 chosen->names[0]);
    else
        snprintf(out.text, sizeof out.text, "%" PRIu64 " %s", size / scale, chosen->names[0]);
    return out;
}

bool parse_rfc3339(const char *text, int64_t *seconds, int64_t *nanoseconds) {
    struct tm parts = {0};
    *nanoseconds = 0;
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    rest = rest && *rest && strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M:%S", &parts) : NULL;
    if (rest && *rest == '.' && isdigit((unsigned char)rest[1])) {
        int64_t scale = SECOND / 10;
        for (rest++; isdigit((unsigned char)*rest); rest++, scale /= 10)
            *nanoseconds += (*rest - '0') * scale;
    }
    if (rest) rest = *rest == 'z' ? rest + 1 : strptime(rest, "%z", &parts);
    /* timegm would carry 30 February over into March. */
    struct tm day = {.tm_year = parts.tm_year, .tm_mon = parts.tm_mon, .tm_mday = parts.tm_mday};
    *seconds =
        timegm(&day) + (parts.tm_hour * 60L + parts.tm_min) * 60 + parts.tm_sec - parts.tm_gmtoff;
    /* strptime takes a 61st second, and offsets of up to 99 hours. */
    bool in_range = parts.tm_sec <= 60 && labs(parts.tm_gmtoff) < 24 * 3600L;
    return rest && !*rest && day.tm_mday == parts.tm_mday && in_range;
}

ncs_status parse_time(const char *text, int64_t *time) {
    int64_t seconds = 0, fraction = 0;
    if (!parse_rfc3339(text, &seconds, &fraction))
        return fail(NCS_INVALID, "\"%s\" is not an RFC 3339 time such as 2026-03-01T12:00:00Z",
                    text);
    if (seconds <= INT64_MIN / SECOND || seconds >= INT64_MAX / SECOND)
        return fail(NCS_INVALID, "\"%s\" is outside the years 1678 to 2261", text);
    *time = seconds * SECOND + fraction;
    return NCS_OK;
}

unit_text format_time(int64_t time) {
    unit_text out;
    int64_t fraction = time % SECOND;
    time_t seconds = time / SECOND - (fraction < 0);
    struct tm parts;
    size_t used = strftime(out.text, sizeof out.text, "%FT%T", gmtime_r(&seconds, &parts));
    snprintf(out.text + used, sizeof out.text - used, ".%09dZ",
             (int)(fraction < 0 ? fraction + SECOND : fraction));
    return out;
}
