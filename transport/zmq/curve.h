/* Making and checking CURVE keys, for which libzmq has the arithmetic. Both functions return false
 * if libzmq was built without CURVE. */
#ifndef TRANSPORT_ZMQ_CURVE_H
#define TRANSPORT_ZMQ_CURVE_H

#include "base/key.h"

bool curve_new_pair(key_text *public, key_text *secret);
bool curve_derive_public(const key_text *secret, key_text *public);

#endif
