/* Checking and converting CURVE keys. */
#include "transport/zmq/curve.h"

#include <zmq.h>

bool curve_derive_public(const key_text *secret, key_text *public) {
    return zmq_curve_public(public->text, secret->text) == 0;
}

bool curve_decode(const char *text, uint8_t bytes[KEY_BYTES]) {
    return key_is_valid(text) && zmq_z85_decode(bytes, text);
}

key_text curve_encode(const uint8_t bytes[KEY_BYTES]) {
    key_text key = {{0}};
    zmq_z85_encode(key.text, bytes, KEY_BYTES);
    return key;
}
