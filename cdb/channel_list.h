/* What a consumer of several channels is opened on: names and patterns, separated by commas. A
 * pattern matches as in the files of a tree; see address.h. */
#ifndef CDB_CHANNEL_LIST_H
#define CDB_CHANNEL_LIST_H

#include <string.h>

#include "base/name.h"

enum { MAX_CHANNEL_LIST = 16384 }; /* bytes */

/* Whether the text is such a list, or a single pattern, and so not a channel's name. */
static inline bool is_channel_list(const char *text) {
    return text && strpbrk(text, "*,");
}

/* One name or pattern. One that is too long is cut, but stays too long. */
typedef struct channel_item {
    char text[NAME_MAX_CHANNEL + 2];
    bool is_pattern;
} channel_item;

/* Reads the item at `*rest`, and moves that on. False after the last. */
bool channel_list_next(const char **rest, channel_item *item);

/* NCS_INVALID names the mistake. */
ncs_status channel_list_check(const char *items);

/* Whether one of its patterns covers `target`, which is a channel or another pattern. A channel
 * that the list also names is left out, as its consumer opens that by name. */
bool channel_list_matches(const char *items, const char *target);

#endif
