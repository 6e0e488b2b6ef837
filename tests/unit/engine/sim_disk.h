/* A storage in memory, whose jobs finish when and how the test says. */
#ifndef TESTS_UNIT_ENGINE_SIM_DISK_H
#define TESTS_UNIT_ENGINE_SIM_DISK_H

#include "base/buffer.h"
#include "ncservice/engine/core/storage.h"

typedef struct sim_disk {
    storage storage;
    buffer rows; /* in key order */
    list jobs;

    bool slow; /* its jobs wait for rig_finish_job, or for a request that needs them */
    /* A bit for each job to come, lowest first. A write that fails is still made if `applied`. */
    uint32_t failing, applied;
    size_t rows_read; /* not counting further parts */
    /* Optional: sees each row of a write that succeeds, and each that a restart finds. */
    void (*on_safe)(const storage_row *row);
} sim_disk;

void disk_init(sim_disk *self);

/* Erases every row. */
void disk_clear(sim_disk *self);

/* Does the oldest job and returns it; NULL if there is none. */
storage_job *disk_work(sim_disk *self);

/* NULL past the last. */
const storage_row *disk_row(const sim_disk *self, size_t index);

size_t disk_count(const sim_disk *self, storage_kind kind);
uint64_t disk_used(const sim_disk *self);

#endif
