/* Guesses which channel a misspelt name meant. */
#include "base/near_channel.h"

#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

/* A service may compare a name with thousands of others on its loop, so each must be quick. */
enum { MOST_SLIPS = 2, LONGEST_NAME = 64 };

/* `known` is how many of the candidate's characters did not come from the name itself. */
static void offer_name(near_channel *search, const char *candidate, size_t known) {
    size_t length = strlen(search->name), other = strlen(candidate);
    if (length > LONGEST_NAME || MAX(length, other) - MIN(length, other) > MOST_SLIPS) return;
    spelling found = {.word = search->name};
    spelling_offer(&found, candidate);
    if (!found.best || found.distance > MIN(MOST_SLIPS, known / 2) ||
        !strcmp(candidate, search->name) ||
        (*search->best.text && found.distance >= search->distance))
        return;
    snprintf(search->best.text, sizeof search->best.text, "%s", candidate);
    search->distance = found.distance;
}

void near_channel_offer(near_channel *search, const char *candidate) {
    const char *star = strchr(candidate, '*');
    if (!star) offer_name(search, candidate, strlen(candidate));
    if (!star || strchr(star + 1, '*')) return;
    /* The name's own head and tail may each have lost or gained a character. */
    static const int shifts[][2] = {{0, 0}, {-1, 0}, {1, 0}, {0, -1}, {0, 1}};
    int head = (int)(star - candidate), tail = (int)strlen(star + 1);
    for (size_t i = 0; i < COUNT_OF(shifts); i++) {
        int from = head + shifts[i][0], to = (int)strlen(search->name) - tail - shifts[i][1];
        if ((shifts[i][0] && !head) || (shifts[i][1] && !tail) || to <= from) continue;
        name_key filled;
        snprintf(filled.text, sizeof filled.text, "%.*s%.*s%s", head, candidate, to - from,
                 search->name + from, star + 1);
        offer_name(search, filled.text, strlen(candidate) - 1);
    }
}
