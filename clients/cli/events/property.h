/* Named values as the command line writes them: NAME=VALUE. */
#ifndef CLI_EVENTS_PROPERTY_H
#define CLI_EVENTS_PROPERTY_H

#include <ncs.h>

#include "base/buffer.h"
#include "base/flags.h"

/* Start from {0}. */
typedef struct properties {
    ncs_property items[FLAG_MAX_REPEATS];
    char *texts[FLAG_MAX_REPEATS]; /* what each item's strings point into */
    size_t count;
} properties;

/* A value is a boolean, an integer or a floating number if it reads as one, and otherwise a string.
 * Double quotes around it make it a string. Each then goes through `normalize`, unless that is
 * NULL. Errors name the flag by `flag_name`. */
ncs_status properties_parse(properties *list, const char *flag_name, const flag_list *arguments,
                            ncs_status (*normalize)(ncs_property *property));

void properties_free(properties *list);

/* Appends NAME=VALUE, unescaped, in a form that parses back to the same kind. */
void property_format(buffer *out, const ncs_property *property);

#endif
