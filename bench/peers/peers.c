/* Lists the systems that --peer can name. */
#include "bench/peers/peers.h"

const peer *const peers[] = {&ncs_peer,          &ncs_curve_peer,
                             &ncs_few_peer,      &nats_peer,
                             &nats_batched_peer, &jetstream_peer,
                             &redis_peer,        &redis_streams_peer,
                             &mosquitto_peer,    &c_peer,
                             &cpp_peer,          &python_peer,
                             &java_peer,         NULL};
