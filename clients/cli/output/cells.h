/* Cells that the tables of several commands have. Each is a column's `format`. */
#ifndef CLI_OUTPUT_CELLS_H
#define CLI_OUTPUT_CELLS_H

#include <jansson.h>

#include "base/buffer.h"

void cell_rate(buffer *cell, const json_t *row);
void cell_supplier_state(buffer *cell, const json_t *supplier);
void cell_consumer_state(buffer *cell, const json_t *consumer); /* or a worker's */
void cell_last_failure(buffer *cell, const json_t *row);        /* its reason */
void cell_durable(buffer *cell, const json_t *row); /* the name, and the key that has it */
void cell_group_state(buffer *cell, const json_t *group);
void cell_lost_events(buffer *cell, const json_t *lost);

#endif
