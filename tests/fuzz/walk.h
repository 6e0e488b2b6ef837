/* Holds the two readers of bodies, the walker and the JSON printer, against each other. */
#ifndef TESTS_FUZZ_WALK_H
#define TESTS_FUZZ_WALK_H

#include <ncs/type.h>

/* The bytes may be anything, and the type must have a schema. */
void check_body(const ncs_type *type, const uint8_t *body, size_t size);

#endif
