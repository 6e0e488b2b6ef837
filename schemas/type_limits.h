/* Limits on event types: bytes in a name, bytes in a schema, and levels of nesting in a body. */
#ifndef SCHEMAS_TYPE_LIMITS_H
#define SCHEMAS_TYPE_LIMITS_H

enum { TYPE_MAX_NAME = 255, TYPE_MAX_SCHEMA = 1024 * 1024, TYPE_MAX_DEPTH = 64 };

#endif
