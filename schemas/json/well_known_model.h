/* The well-known types that have a JSON form of their own, and Empty. An Any may hold one of them
 * although the event's schema does not. */
#ifndef SCHEMAS_JSON_WELL_KNOWN_MODEL_H
#define SCHEMAS_JSON_WELL_KNOWN_MODEL_H

#include "schemas/model.h"

extern const type_model well_known_model;

#endif
