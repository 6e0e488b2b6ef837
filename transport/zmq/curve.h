/* Checking and converting CURVE keys, for which libzmq has the arithmetic. */
#ifndef TRANSPORT_ZMQ_CURVE_H
#define TRANSPORT_ZMQ_CURVE_H

#include <stdint.h>

#include "base/key.h"

/* False if libzmq was built without CURVE. */
bool curve_derive_public(const key_text *secret, key_text *public);

/* False if the text is not a key. */
bool curve_decode(const char *text, uint8_t bytes[KEY_BYTES]);
key_text curve_encode(const uint8_t bytes[KEY_BYTES]);

#endif
