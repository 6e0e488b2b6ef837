/* A consumer's drain requests. Each is answered once the consumer has settled all that the channel
 * had accepted when it asked. Only the functions here change them. */
#ifndef ENGINE_DRAINS_H
#define ENGINE_DRAINS_H

#include "ncservice/engine/roles/consumer/notices.h"

typedef struct drains {
    notices *notices; /* of the consumer */
    list requests;    /* in rising order of position */
    size_t count;
} drains;

void drains_init(drains *self, notices *telling);
ncs_status drains_add(drains *self, uint32_t request);
/* Answers those that are fulfilled, now that all before that position is settled. */
void drains_answer(drains *self, uint64_t settled);
/* Fails them all, as the consumer has lost its connection. */
void drains_cancel(drains *self);

#endif
