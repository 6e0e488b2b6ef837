/* The one pattern that a history query needs for a type as the user typed it. */
#ifndef CLI_HISTORY_TYPE_PATTERN_H
#define CLI_HISTORY_TYPE_PATTERN_H

#include <ncs.h>

#include "base/name.h"

typedef struct type_pattern {
    char text[NAME_MAX_WORD + 1];
} type_pattern;

/* `type` is a valid pattern. A short name stands for that message in any package, unless one of the
 * channels has seen a type that it matches as it is. A note on standard error says so if they have
 * seen both kinds, or neither. */
type_pattern type_pattern_choose(ncs_client *client, const char *channels, const char *type);

#endif
