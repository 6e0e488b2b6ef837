/* The path to a field of a body. It is kept as a chain of steps, and written out only for an error
 * message. */
#ifndef SCHEMAS_FIELD_PATH_H
#define SCHEMAS_FIELD_PATH_H

#include <stddef.h>

/* One step: into the field `name`, else to the map's `key`, else to the list's `index`. */
typedef struct field_path {
    const struct field_path *parent;
    const char *name;
    const char *key;
    size_t index;
} field_path;

typedef struct field_path_text {
    char text[200];
} field_path_text;

/* Such as track[2].labels["site"]. A path that is too long loses its start. */
field_path_text field_path_format(const field_path *path);

#endif
