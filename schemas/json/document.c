/* Text with a long integer is parsed twice more: with every number as a double, and with the long
 * integers in quotes. Where one tree has a number and the other a string, there was one. */
#include "schemas/json/document.h"

#include <stdio.h>
#include <string.h>

#include "base/buffer.h"

enum { FLAGS = JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_ALLOW_NUL };

typedef struct address_key {
    char text[32];
} address_key;

static address_key key_of(const json_t *value) {
    address_key key;
    snprintf(key.text, sizeof key.text, "%p", (const void *)value);
    return key;
}

static bool is_long_integer(const char *number, size_t length) {
    bool negative = *number == '-';
    const char *most = negative ? "-9223372036854775808" : "9223372036854775807";
    for (size_t i = negative; i < length; i++)
        if (number[i] < '0' || number[i] > '9') return false;
    return length > strlen(most) || (length == strlen(most) && memcmp(number, most, length) > 0);
}

/* Where the string, the number or the single other character at `at` ends, in well-formed JSON. */
static size_t token_end(const char *text, size_t length, size_t at) {
    size_t end = at + 1;
    if (text[at] == '"') {
        while (text[end] != '"') end += text[end] == '\\' ? 2 : 1;
        return end + 1;
    }
    if (strchr("-0123456789", text[at]))
        while (end < length && text[end] && strchr("+-.0123456789eE", text[end])) end++;
    return end;
}

/* It can still meet a syntax error, as jansson overlooks a NUL that follows a number. */
static json_t *parse_with_quotes(const char *text, size_t length, json_error_t *error) {
    buffer quoted = {0};
    for (size_t at = 0, end = 0; at < length; at = end) {
        end = token_end(text, length, at);
        size_t quotes = is_long_integer(text + at, end - at);
        buffer_append(&quoted, "\"", quotes);
        buffer_append(&quoted, text + at, end - at);
        buffer_append(&quoted, "\"", quotes);
    }
    json_t *root =
        quoted.failed ? NULL : json_loadb((char *)quoted.data, quoted.size, FLAGS, error);
    buffer_free(&quoted);
    return root;
}

/* A reference to `quoted` with its long integers taken from `real`, or NULL when memory runs out.
 * jansson's limit on nesting bounds the recursion. */
static json_t *merge(json_t *quoted, json_t *real, json_t *digits) {
    if (json_is_string(quoted) && json_is_real(real))
        return json_object_set(digits, key_of(real).text, quoted) ? NULL : json_incref(real);
    for (size_t i = 0; i < json_array_size(quoted); i++) {
        json_t *merged = merge(json_array_get(quoted, i), json_array_get(real, i), digits);
        if (json_array_set_new(quoted, i, merged)) return NULL;
    }
    for (void *at = json_object_iter(quoted); at; at = json_object_iter_next(quoted, at)) {
        json_t *twin = json_object_get(real, json_object_iter_key(at));
        if (json_object_iter_set_new(quoted, at, merge(json_object_iter_value(at), twin, digits)))
            return NULL;
    }
    return json_incref(quoted);
}

bool document_parse(json_document *self, const char *text, size_t length, json_error_t *error) {
    *error = (json_error_t){0};
    *self = (json_document){.root = json_loadb(text, length, FLAGS, error)};
    if (self->root || json_error_code(error) != json_error_numeric_overflow)
        return self->root != NULL;
    *error = (json_error_t){0};
    json_t *real = json_loadb(text, length, FLAGS | JSON_DECODE_INT_AS_REAL, error);
    json_t *quoted = real ? parse_with_quotes(text, length, error) : NULL;
    self->digits = quoted ? json_object() : NULL;
    if (self->digits) self->root = merge(quoted, real, self->digits);
    json_decref(quoted);
    json_decref(real);
    return self->root != NULL;
}

void document_free(json_document *self) {
    json_decref(self->root);
    json_decref(self->digits);
    *self = (json_document){0};
}

const json_t *document_digits(const json_document *self, const json_t *value) {
    return self->digits && json_is_real(value) ? json_object_get(self->digits, key_of(value).text)
                                               : NULL;
}
