/* Durations, sizes and times as people write them. Parsers fail with NCS_INVALID, quoting the text
 * and saying what would do. */
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include <ncs/status.h>

/* Returned by value, so that it can stand in an argument list: format_size(n).text */
typedef struct unit_text {
    char text[48];
} unit_text;

/* "250ms", "2s", "1.5 h" or "0", into nanoseconds. A bare number counts in `bare_unit`
 * nanoseconds, and is refused as ambiguous if that is 0. */
ncs_status parse_duration(const char *text, int64_t bare_unit, int64_t *duration);
unit_text format_duration(int64_t duration);

/* "4096", "64K", "256M", "1.5 GiB", into bytes. The units are powers of 1024. */
ncs_status parse_size(const char *text, uint64_t *size);
unit_text format_size(uint64_t size);

/* RFC 3339 with any offset, into seconds since 1970 UTC and the nanoseconds after them. It also
 * takes looser forms, such as a space for the T. It sets no error, and returns false for a bad
 * time. */
bool parse_rfc3339(const char *text, int64_t *seconds, int64_t *nanoseconds);

/* The same into nanoseconds alone, which span the years 1678 to 2261; and back, with all nine
 * digits. */
ncs_status parse_time(const char *text, int64_t *time);
unit_text format_time(int64_t time);

#endif
