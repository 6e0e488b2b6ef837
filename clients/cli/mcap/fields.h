/* Takes the fields of an MCAP record from its bytes. A read past the end gives zeros or nothing and
 * is remembered, so a caller checks `failed` once, after the last field. */
#ifndef CLI_MCAP_FIELDS_H
#define CLI_MCAP_FIELDS_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The bytes that are left. They are borrowed. */
typedef struct fields {
    const uint8_t *at;
    size_t size;
    bool failed;
} fields;

static inline fields fields_take(fields *from, uint64_t size) {
    if (size > from->size) *from = (fields){.at = from->at, .failed = true};
    if (from->failed) return *from;
    fields taken = {.at = from->at, .size = size};
    from->at += size;
    from->size -= size;
    return taken;
}

/* An unsigned integer of up to 8 bytes. */
static inline uint64_t fields_number(fields *from, size_t size) {
    uint64_t value = 0;
    fields taken = fields_take(from, size);
    if (!taken.failed) memcpy(&value, taken.at, size);
    return le64toh(value);
}

/* A timestamp. Those after the year 2261 are all taken as the same, which is less than NEVER. */
static inline int64_t fields_time(fields *from) {
    uint64_t time = fields_number(from, 8);
    return time < INT64_MAX ? (int64_t)time : INT64_MAX - 1;
}

/* A string, an array or a map, without the length before it. */
static inline fields fields_sized(fields *from) {
    return fields_take(from, fields_number(from, 4));
}

/* The content of the next record. */
static inline fields fields_record(fields *from, unsigned *opcode) {
    *opcode = (unsigned)fields_number(from, 1);
    return fields_take(from, fields_number(from, 8));
}

static inline bool fields_equal(fields string, const char *text) {
    return string.size == strlen(text) && !memcmp(string.at, text, string.size);
}

/* The value of `key` in a map of strings. It has `failed` set if there is none. */
static inline fields fields_find(fields map, const char *key) {
    while (map.size) {
        fields name = fields_sized(&map), value = fields_sized(&map);
        if (fields_equal(name, key)) return value;
    }
    return (fields){.at = map.at, .failed = true};
}

/* Copies a string to *room with a NUL after it, and moves *room past that. The strings of a record
 * need no more room than the record, as each had a length before it. */
static inline const char *fields_copy(fields string, char **room) {
    if (!string.size) return "";
    char *copy = memcpy(*room, string.at, string.size);
    copy[string.size] = '\0';
    *room += string.size + 1;
    return copy;
}

#endif
