/* Checks the names of channels, types, domains, services and clients, and matches them against
 * wildcard patterns. */
#include "base/name.h"

#include <string.h>

#include "base/status.h"
#include "base/text.h"

#define WORD_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"

static ncs_status check_length(const char *what, const char *name, size_t limit) {
    if (!name || !*name) return fail(NCS_INVALID, "the %s is empty", what);
    if (strnlen(name, limit + 1) > limit)
        return fail(NCS_INVALID, "the %s \"%.40s...\" is longer than %zu bytes", what, name, limit);
    return NCS_OK;
}

static ncs_status check_characters(const char *what, const char *name, size_t limit,
                                   const char *allowed, const char *besides) {
    ncs_status status = check_length(what, name, limit);
    if (status) return status;
    size_t good = strspn(name, allowed);
    if (!name[good]) return NCS_OK;
    return fail(NCS_INVALID, "bad %s \"%s\": character %zu is not one of A-Z a-z 0-9 _ . -%s", what,
                name, good + 1, besides);
}

ncs_status name_check_channel(const char *name) {
    ncs_status status =
        check_characters("channel name", name, NAME_MAX_CHANNEL, WORD_CHARACTERS "@", "");
    if (status) return status;
    if (*name == '.')
        return fail(NCS_INVALID, "bad channel name \"%s\": it may not start with a dot", name);
    const char *at = strchr(name, '@');
    if (at && (at == name || !at[1] || strchr(at + 1, '@')))
        return fail(NCS_INVALID, "bad channel name \"%s\": write NAME or NAME@DOMAIN", name);
    return NCS_OK;
}

ncs_status name_check_word(const char *what, const char *name) {
    return check_characters(what, name, NAME_MAX_WORD, WORD_CHARACTERS, "");
}

ncs_status name_check_pattern(const char *what, const char *pattern) {
    return check_characters(what, pattern, NAME_MAX_WORD, WORD_CHARACTERS "*", " *");
}

ncs_status name_check_label(const char *what, const char *label) {
    ncs_status status = check_length(what, label, NAME_MAX_WORD);
    if (!status && !text_is_utf8(label, strlen(label)))
        return fail(NCS_INVALID, "the %s \"%s\" is not valid UTF-8", what, label);
    return status;
}

bool name_matches(const char *pattern, const char *name) {
    /* Only the last star is ever retried, which keeps the worst case quadratic. */
    const char *star = NULL, *retry = NULL;
    while (*name) {
        if (*pattern == '*') {
            star = ++pattern;
            retry = name;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (star) {
            pattern = star;
            name = ++retry;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

enum { EXACT = NAME_MAX_WORD + 1 };

static int specificity(const char *pattern) {
    if (!strchr(pattern, '*')) return EXACT;
    int literals = 0;
    for (; *pattern; pattern++) literals += *pattern != '*';
    return literals;
}

int name_rank(const char *domain_pattern, const char *type_pattern, const char *domain,
              const char *type) {
    if (!name_matches(type_pattern, type) || !name_matches(domain_pattern, domain)) return -1;
    return specificity(type_pattern) * (EXACT + 1) + specificity(domain_pattern);
}

const char *name_last_part(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

name_key name_fold(const char *channel) {
    name_key key = {{0}};
    for (size_t i = 0; i < NAME_MAX_CHANNEL && channel[i]; i++)
        key.text[i] = (char)(channel[i] >= 'A' && channel[i] <= 'Z' ? channel[i] + 32 : channel[i]);
    return key;
}

bool endpoint_is_local(const char *endpoint) {
    return strncmp(endpoint, LOCAL_ENDPOINT, strlen(LOCAL_ENDPOINT)) == 0;
}
