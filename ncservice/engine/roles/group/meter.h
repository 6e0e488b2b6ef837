/* A meter of the jobs of a worker or a group: how many are settled each second, and their size. */
#ifndef ENGINE_METER_H
#define ENGINE_METER_H

#include <stddef.h>
#include <stdint.h>

/* Start from {.since = now}. */
typedef struct meter {
    uint64_t events;       /* settled */
    uint64_t sent, bytes;  /* events, and their size */
    int64_t since;         /* the start of the present interval */
    uint64_t events_since; /* in it */
    double rate;           /* in the one before */
    int64_t moved;         /* when it last settled a job, or a worker with none was sent one */
} meter;

void meter_note_sent(meter *self, size_t bytes);
void meter_note_settled(meter *self, uint64_t count, int64_t now);
double meter_rate(const meter *self, int64_t now);

#endif
