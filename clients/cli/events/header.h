/* The header values that the service acts on, as people write and read them. */
#ifndef CLI_EVENTS_HEADER_H
#define CLI_EVENTS_HEADER_H

#include <ncs.h>

#include "base/buffer.h"

/* Checks a value with a reserved name and makes it the integer that travels. It is stricter than
 * the library, which would take a bare number for nanoseconds and "priority" for a user's key. */
ncs_status header_normalize(ncs_property *property);

/* As property_format, with a duration or a time in its written form. */
void header_format(buffer *out, const ncs_property *property);

#endif
