/* The rules by which channels share the memory budget. */
#include "ncservice/engine/core/memory.h"

#include "schemas/batch.h"

static uint64_t committed(const memory_budget *self) {
    return self->used + self->reserved;
}

static uint64_t backlog_share(const memory_budget *self) {
    return self->size / 4 * 3;
}

/* What KeepLast holds does not count, as only a newer event can free it. The allowance covers the
 * records of its suppliers. */
static bool is_empty(const memory_account *self) {
    return self->bytes <= (self->kept ? self->kept + SUPPLIER_ALLOWANCE : 0);
}

bool memory_has_room(const memory_account *self, uint64_t bytes) {
    const memory_budget *budget = self->budget;
    uint64_t after = committed(budget) + bytes;
    if (after <= backlog_share(budget)) return true;
    if (after <= budget->size && self->bytes + bytes <= budget->size / 16) return true;
    /* An empty channel can always move, even one event that is larger than the whole budget. */
    return is_empty(self) && (bytes <= SUPPLIER_ALLOWANCE || committed(budget) <= budget->size);
}

bool memory_takes_batch(const memory_account *self) {
    uint64_t size = self->budget->size;
    return is_empty(self) || self->budget->used <= (self->bytes > size / 16 ? size / 8 * 7 : size);
}

uint64_t memory_spare(const memory_budget *self, uint64_t wanted) {
    /* Credit is never taken back, so what idle suppliers can sit on is kept to a quarter. */
    uint64_t ahead = self->size / 4;
    if (self->reserved >= ahead || committed(self) >= backlog_share(self)) return 0;
    return MIN(wanted, MIN(ahead - self->reserved, backlog_share(self) - committed(self)));
}

uint64_t memory_ceiling(const memory_budget *self) {
    uint64_t needed = self->reserved + self->refused;
    return self->refused && needed < backlog_share(self) ? backlog_share(self) - needed
                                                         : UINT64_MAX;
}

bool memory_is_tight(const memory_budget *self) {
    return committed(self) > self->size / 2;
}
