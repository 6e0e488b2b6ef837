/* One client's connection: its greeting, its silence, and where each of its requests goes. */
#ifndef ENGINE_CONNECTION_H
#define ENGINE_CONNECTION_H

#include "ncservice/engine/state.h"

struct connection {
    list in_engine;
    engine *engine;
    void *peer; /* NULL once the host has let go of it */
    char *host;
    uint32_t pid;
    table members; /* by handle */
    int64_t last_heard;
    uint64_t frames;   /* heard */
    size_t promises;   /* answers that wait for a write */
    uint64_t declared; /* see quota.h */
    timer silence;
};

/* When either fails, the caller dismisses the peer. */
ncs_status connection_open(engine *owner, void *peer, const blob *hello, connection **opened);
ncs_status connection_receive(connection *self, blob *frame);

/* Its suppliers and consumers are away from then on. */
void connection_free(connection *self);

void connection_respond(const connection *self, const Ncs__Response *response);

/* Answers a request with nothing but a status, unless it asked for no answer. */
void connection_answer(const connection *self, const Ncs__Request *request, ncs_status status);

#endif
