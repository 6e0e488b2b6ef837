/* Observes a thread by its own marks, and by the kernel's count of its reads and writes. The count
 * tells a long job on a slow disk from one that has stopped. */
#include "ncservice/store/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void progress_begin(progress *self) {
    static _Thread_local int thread;
    if (!self) return;
    if (!thread) thread = gettid();
    atomic_store_explicit(&self->thread, thread, memory_order_relaxed);
    uint64_t marks = atomic_load_explicit(&self->marks, memory_order_relaxed);
    atomic_store_explicit(&self->marks, (marks + 1) | 1, memory_order_release);
}

void progress_end(progress *self) {
    if (!self) return;
    uint64_t marks = atomic_load_explicit(&self->marks, memory_order_relaxed);
    atomic_store_explicit(&self->marks, (marks | 1) + 1, memory_order_release);
}

/* 0 if the kernel keeps no such count. */
static uint64_t count_calls(int thread) {
    char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%d/io", thread);
    FILE *file = fopen(text, "re");
    if (!file) return 0;
    uint64_t calls = 0;
    while (fgets(text, sizeof text, file))
        if (strncmp(text, "sysc", 4) == 0) calls += strtoull(text + strlen("syscr:"), NULL, 10);
    fclose(file);
    return calls;
}

int64_t progress_stalled_for(progress *self, int64_t now) {
    uint64_t marks = atomic_load(&self->marks);
    if (marks % 2 == 0) return 0;
    uint64_t calls = count_calls(atomic_load(&self->thread));
    if (marks != self->seen_marks || calls != self->seen_calls) self->seen_at = now;
    self->seen_marks = marks;
    self->seen_calls = calls;
    return now - self->seen_at;
}
