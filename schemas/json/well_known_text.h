/* Prints and parses the strings that stand for protobuf's Timestamp, Duration and FieldMask in
 * JSON. Seconds and nanoseconds are kept apart, as a Timestamp spans the years 1 to 9999. */
#ifndef SCHEMAS_JSON_WELL_KNOWN_TEXT_H
#define SCHEMAS_JSON_WELL_KNOWN_TEXT_H

#include "base/buffer.h"

typedef struct known_time {
    int64_t seconds, nanos;
} known_time;

/* Each appends the text without quotes, or returns false if the value has none. */
bool known_put_timestamp(buffer *out, known_time time);
bool known_put_duration(buffer *out, known_time time);
bool known_put_mask_path(buffer *out, const uint8_t *path, size_t size);

/* Each returns false if the text is not of that form or is out of range. */
bool known_parse_timestamp(const char *text, known_time *time);
bool known_parse_duration(const char *text, known_time *time);
bool known_parse_mask_path(buffer *out, const char *text, size_t length);

#endif
