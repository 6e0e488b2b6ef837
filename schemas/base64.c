/* Base64 as protobuf's JSON mapping wants it. */
#include "schemas/base64.h"

#include "base/macros.h"

void base64_put(buffer *out, const uint8_t *bytes, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint8_t *text = buffer_extend(out, (size + 2) / 3 * 4);
    for (size_t at = 0; text && at < size; at += 3) {
        size_t count = MIN(size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++) group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            *text++ = (uint8_t)(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
}

static int digit_value(char digit) {
    if (digit >= 'A' && digit <= 'Z') return digit - 'A';
    if (digit >= 'a' && digit <= 'z') return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9') return digit - '0' + 52;
    if (digit == '+' || digit == '-') return 62;
    return digit == '/' || digit == '_' ? 63 : -1;
}

bool base64_parse(buffer *out, const char *text, size_t length) {
    if (length && length % 4 == 0 && text[length - 1] == '=')
        length -= text[length - 2] == '=' ? 2 : 1;
    if (length % 4 == 1) return false;
    uint8_t *bytes = buffer_extend(out, length * 3 / 4);
    uint32_t pending = 0;
    unsigned bits = 0;
    for (size_t at = 0; bytes && at < length; at++) {
        int value = digit_value(text[at]);
        if (value < 0) return false;
        pending = (pending & 0xff) << 6 | (uint32_t)value;
        bits += 6;
        if (bits < 8) continue;
        bits -= 8;
        *bytes++ = (uint8_t)(pending >> bits);
    }
    return true;
}
