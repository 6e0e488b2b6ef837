/* A CURVE key as text: 32 bytes written as 40 characters of Z85. */
#ifndef BASE_KEY_H
#define BASE_KEY_H

#include <stdbool.h>

enum { KEY_LENGTH = 40, KEY_BYTES = 32 };

/* Empty for no key. */
typedef struct key_text {
    char text[KEY_LENGTH + 1];
} key_text;

/* Both halves are empty for a program that uses no keys. */
typedef struct key_pair {
    key_text public, secret;
} key_pair;

static inline bool key_pair_is_set(const key_pair *pair) {
    return *pair->secret.text != '\0';
}

bool key_is_valid(const char *text);

/* A copy of a valid key, and no key for anything else, NULL included. */
key_text key_from(const char *text);

#endif
