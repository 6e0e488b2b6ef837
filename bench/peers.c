/* The table of peers. */
#include "bench/peer.h"

const peer *const peers[] = {&ncs_peer, &nats_peer, NULL};
