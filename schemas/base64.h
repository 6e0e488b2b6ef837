/* Base64 as protobuf's JSON mapping wants it. */
#ifndef SCHEMAS_BASE64_H
#define SCHEMAS_BASE64_H

#include "base/buffer.h"

/* Appends the standard alphabet, with padding. */
void base64_put(buffer *out, const uint8_t *bytes, size_t size);

/* Appends the bytes that the text stands for: the standard or the URL alphabet, padded or not.
 * False if it is not base64. */
bool base64_parse(buffer *out, const char *text, size_t length);

#endif
