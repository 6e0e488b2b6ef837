/* Turns a group's workers into rows of a table. */
#include "clients/cli/output/groups.h"

ncs_status groups_add_workers(json_t *rows, json_t *group) {
    const json_t *workers = json_object_get(group, "workers");
    for (size_t i = 0; i < json_array_size(workers); i++) {
        json_t *row = json_copy(json_array_get(workers, i));
        if (json_array_append_new(rows, row) != 0 ||
            json_object_set(row, "group", json_object_get(group, "name")) != 0)
            return fail_memory();
    }
    return NCS_OK;
}
