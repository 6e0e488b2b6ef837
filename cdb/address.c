/* Matches channel names against the patterns in services.yaml and access.yaml. */
#include "cdb/address.h"

#include <string.h>

#include "base/status.h"

address address_of(const char *text) {
    address parts = {.name = name_fold(text)};
    char *at = strchr(parts.name.text, '@');
    if (at) {
        parts.domain = name_fold(at + 1);
        *at = '\0';
    }
    return parts;
}

static ncs_status check_length(const char *text) {
    if (strlen(text) <= NAME_MAX_CHANNEL) return NCS_OK;
    return fail(NCS_INVALID, "\"%.40s...\" is longer than a channel name can be", text);
}

ncs_status address_parse(const char *text, address *pattern) {
    *pattern = address_of(text);
    if (check_length(text) || name_check_pattern("channel pattern", pattern->name.text))
        return NCS_INVALID;
    return strchr(text, '@') ? name_check_pattern("domain", pattern->domain.text) : NCS_OK;
}

ncs_status address_parse_domain(const char *text, address *pattern) {
    *pattern = (address){.name = {"*"}, .domain = name_fold(text)};
    return check_length(text) ? NCS_INVALID : name_check_pattern("domain", text);
}

bool address_covers(const address *pattern, const address *target) {
    if (!name_matches(pattern->name.text, target->name.text)) return false;
    return !*pattern->domain.text ||
           (*target->domain.text && name_matches(pattern->domain.text, target->domain.text));
}

bool address_equal(const address *one, const address *other) {
    return !strcmp(one->name.text, other->name.text) &&
           !strcmp(one->domain.text, other->domain.text);
}
