/* The names of the reasons for a discard, and which of them count as losses. */
#include "ncservice/engine/backlog/outcome.h"

const char *outcome_name(outcome reason) {
    static const char *const names[DISCARD_REASONS] = {
        "limit",  "expired", "purged", "unreadable", "damaged", "dismissed", "undeliverable",
        "lapsed", "timeout", "kicked", "denied",     "restart", "closed",    "failed"};
    return names[reason];
}

uint64_t outcomes_lost(const uint64_t *outcomes) {
    uint64_t total = 0;
    for (int i = 0; i < DISCARD_REASONS; i++) total += i == DISCARD_CLOSED ? 0 : outcomes[i];
    return total;
}
