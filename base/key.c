/* A CURVE key as text. */
#include "base/key.h"

#include <stdint.h>
#include <string.h>

#define Z85 "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

bool key_is_valid(const char *text) {
    if (strspn(text, Z85) != KEY_LENGTH || text[KEY_LENGTH]) return false;
    /* Each group of five characters is a number in base 85, which must fit four bytes. */
    const char *digits = Z85;
    for (const char *group = text; *group; group += 5) {
        uint64_t value = 0;
        for (int i = 0; i < 5; i++)
            value = value * 85 + (uint64_t)(strchr(digits, group[i]) - digits);
        if (value > UINT32_MAX) return false;
    }
    return true;
}

key_text key_from(const char *text) {
    key_text key = {{0}};
    if (text && key_is_valid(text)) memcpy(key.text, text, KEY_LENGTH);
    return key;
}
