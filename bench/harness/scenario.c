/* Adapts a case to one peer, and finds its metrics by key. */
#include "bench/harness/scenario.h"

#include <string.h>

#include "base/macros.h"

scenario scenario_for(const scenario *load, const participant *part) {
    scenario own = *load;
    if (part->shortened_by) own.events = howmany(own.events, part->shortened_by);
    if (part->consumers) own.consumers = part->consumers;
    if (part->channels) own.channels = part->channels;
    /* The last event must pass the filter, or no consumer could tell the end. */
    if (own.filtered) own.events = roundup(own.events, FILTER_STRIDE);
    return own;
}

size_t scenario_figure(const scenario *load, const char *key) {
    for (size_t i = 0; load->method->metrics[i].key; i++)
        if (strcmp(load->method->metrics[i].key, key) == 0) return i;
    return MAX_METRICS;
}
