/* Checking CURVE keys. */
#include "transport/zmq/curve.h"

#include <zmq.h>

bool curve_derive_public(const key_text *secret, key_text *public) {
    return zmq_curve_public(public->text, secret->text) == 0;
}
