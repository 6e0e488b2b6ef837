/* Guesses which channel a misspelt name meant. Start from {.name = name}, offer each candidate,
 * and then read `best`, which is empty if none came close. */
#ifndef BASE_NEAR_CHANNEL_H
#define BASE_NEAR_CHANNEL_H

#include "base/name.h"

typedef struct near_channel {
    const char *name;
    name_key best;
    size_t distance;
} near_channel;

/* A candidate with one * stands for its channel that is nearest to the name, as ANT_* does for
 * ANT_07 if the name is ATN_07. The name itself is never the best. */
void near_channel_offer(near_channel *search, const char *candidate);

#endif
