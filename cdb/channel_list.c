/* Reading, checking and matching a list of channels' names and patterns. */
#include "cdb/channel_list.h"

#include <strings.h>

#include "base/macros.h"
#include "base/status.h"
#include "cdb/address.h"

bool channel_list_next(const char **rest, channel_item *item) {
    const char *start = *rest;
    if (!start) return false;
    size_t length = strcspn(start, ","), kept = MIN(length, sizeof item->text - 1);
    memcpy(item->text, start, kept);
    item->text[kept] = '\0';
    item->is_pattern = strchr(item->text, '*');
    *rest = start[length] ? start + length + 1 : NULL;
    return true;
}

ncs_status channel_list_check(const char *items) {
    if (strlen(items) > MAX_CHANNEL_LIST)
        return fail(NCS_INVALID, "the list of channels is longer than %d bytes; use a pattern",
                    MAX_CHANNEL_LIST);
    channel_item item;
    for (const char *rest = items; channel_list_next(&rest, &item);) {
        address parsed;
        if (item.is_pattern ? address_parse(item.text, &parsed) : name_check_channel(item.text))
            return fail(NCS_INVALID, "in the channels \"%.200s\": %s", items, ncs_last_error());
    }
    return NCS_OK;
}

bool channel_list_matches(const char *items, const char *target) {
    address wanted = address_of(target);
    bool matches = false;
    channel_item item;
    while (channel_list_next(&items, &item)) {
        if (!item.is_pattern && strcasecmp(item.text, target) == 0) return false;
        if (!item.is_pattern || matches) continue;
        address each = address_of(item.text);
        matches = address_covers(&each, &wanted);
    }
    return matches;
}
