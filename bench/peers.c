/* The table of peers. */
#include "bench/peer.h"

const peer *const peers[] = {&ncs_peer, &ncs_curve_peer, &nats_peer,   &jetstream_peer, &redis_peer,
                             &c_peer,   &cpp_peer,       &python_peer, &java_peer,      NULL};

bool peer_suits_stores(const scenario *load) {
    return load->persistent && load->method == &throughput_method;
}

uint64_t peer_events(const peer *system, const scenario *load) {
    return system->shortened_by ? (load->events - 1) / system->shortened_by + 1 : load->events;
}
