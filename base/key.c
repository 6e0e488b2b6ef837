/* A CURVE key as text. */
#include "base/key.h"

#include <stdint.h>
#include <string.h>
#include <zmq.h>

#define Z85 "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

bool key_is_valid(const char *text) {
    uint8_t bytes[KEY_BYTES];
    /* libzmq checks that each group of five fits four bytes, but not every character. */
    return strspn(text, Z85) == KEY_LENGTH && !text[KEY_LENGTH] && zmq_z85_decode(bytes, text);
}

key_text key_from(const char *text) {
    key_text key = {{0}};
    if (text && key_is_valid(text)) memcpy(key.text, text, KEY_LENGTH);
    return key;
}
