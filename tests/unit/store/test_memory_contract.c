/* The local channels' storage is a storage too. */
#include "ncservice/engine/core/memory_storage.h"
#include "tests/unit/store/contract.h"

static storage_job *take(backend *self) {
    return memory_storage_work(self->storage);
}

static int setup(void **state) {
    static backend in_memory;
    in_memory = (backend){.storage = memory_storage_new(), .take = take};
    *state = &in_memory;
    return !in_memory.storage;
}

static int teardown(void **state) {
    memory_storage_free(((backend *)*state)->storage);
    return 0;
}

int main(void) {
    return contract_run("memory", setup, teardown);
}
