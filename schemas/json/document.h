/* Parsed JSON that keeps integers of any length. jansson holds an integer as an int64, and refuses
 * a larger one. Here that becomes the nearest double, and its digits are kept beside the tree. */
#ifndef SCHEMAS_JSON_DOCUMENT_H
#define SCHEMAS_JSON_DOCUMENT_H

#include <jansson.h>
#include <stdbool.h>

typedef struct json_document {
    json_t *root;
    json_t *digits; /* strings, by the address of each such double; NULL if there is none */
} json_document;

/* Takes any value, and no duplicate keys. False with jansson's error, whose text is empty if memory
 * ran out. Free the document whatever the result. */
bool document_parse(json_document *self, const char *text, size_t length, json_error_t *error);
void document_free(json_document *self);

/* The digits, as a borrowed string, if the value was an integer beyond an int64. Otherwise NULL. */
const json_t *document_digits(const json_document *self, const json_t *value);

#endif
