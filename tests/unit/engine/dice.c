/* Seeded choices, and the trace of a run. */
#include "tests/unit/engine/dice.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static struct {
    unsigned long seed;
    uint64_t random;
    buffer trace; /* empty once the run has passed */
} dice;

int below(int bound) {
    dice.random = dice.random * 6364136223846793005U + 1442695040888963407U;
    return (int)((dice.random >> 33) % (unsigned)bound);
}

void trace(const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    buffer_printf(&dice.trace, "%s", text);
}

static unsigned long number_from(const char *variable, unsigned long fallback) {
    const char *text = getenv(variable);
    return text ? strtoul(text, NULL, 10) : fallback;
}

void try_seeds(unsigned long count, void (*run)(void)) {
    unsigned long first = number_from("ENGINE_SEED", 1),
                  end = first + number_from("ENGINE_RUNS", count);
    for (dice.seed = first; dice.seed < end; dice.seed++) {
        dice.random = dice.seed * 0x9E3779B97F4A7C15U;
        run();
        buffer_free(&dice.trace);
    }
}

int print_failed_trace(void **state) {
    if (dice.trace.size)
        fprintf(stderr, "%.*s\nThat was the trace of ENGINE_SEED=%lu\n", (int)dice.trace.size,
                dice.trace.data, dice.seed);
    buffer_free(&dice.trace);
    return rig_teardown(state);
}
