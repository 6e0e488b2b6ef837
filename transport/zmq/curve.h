/* Checking CURVE keys, for which libzmq has the arithmetic. */
#ifndef TRANSPORT_ZMQ_CURVE_H
#define TRANSPORT_ZMQ_CURVE_H

#include "base/key.h"

/* False if libzmq was built without CURVE. */
bool curve_derive_public(const key_text *secret, key_text *public);

#endif
