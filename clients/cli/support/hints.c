/* Notes on standard error about names that may not be what the user meant. */
#include "clients/cli/support/hints.h"

#include <fnmatch.h>
#include <jansson.h>
#include <string.h>
#include <strings.h>

#include "base/near_channel.h"
#include "base/text.h"
#include "cdb/channel_list.h"
#include "clients/c/creation.h"
#include "clients/cli/support/catalog.h"
#include "clients/cli/support/command.h"

/* The names of all services' channels, as far as the key may see them, or NULL. Naming knows them
 * all, so a frozen service delays nothing. */
static json_t *list_channels(ncs_client *client) {
    char *text = NULL;
    json_t *entries = ncs_admin_names(client, &text) ? NULL : json_loads(text, 0, NULL);
    json_t *names = entries ? json_array() : NULL, *entry = NULL;
    size_t index = 0;
    json_array_foreach (entries, index, entry) {
        const char *id = NULL, *kind = NULL;
        if (json_unpack(entry, "{ss ss}", "id", &id, "kind", &kind) == 0 &&
            strcmp(kind, "channels") == 0)
            json_array_append(names, json_object_get(entry, "id"));
    }
    json_decref(entries);
    ncs_free(text);
    return names;
}

/* Finds the channel that is nearest to the name, or equal to it. */
static void search_channels(ncs_client *client, near_channel *search, bool exact) {
    json_t *names = list_channels(client), *name = NULL;
    size_t index = 0;
    json_array_foreach (names, index, name) {
        const char *id = json_string_value(name);
        if (!exact)
            near_channel_offer(search, id);
        else if (!strcasecmp(id, search->name))
            snprintf(search->best.text, sizeof search->best.text, "%s", id);
    }
    json_decref(names);
}

static void hint_at_one_creation(ncs_client *client, const char *channel) {
    channel_creation facts = client_creation(client, channel);
    if (!facts.created) return;
    near_channel search = {.name = channel};
    if (*facts.near.text) near_channel_offer(&search, facts.near.text);
    if (!facts.configured) search_channels(client, &search, false);
    if (*search.best.text)
        command_say("created channel \"%s\"; did you mean \"%s\"?", channel, search.best.text);
    else
        command_say("created channel \"%s\"", channel);
}

void hint_at_creation(ncs_client *client, const char *channels) {
    for (channel_item item; channel_list_next(&channels, &item);)
        if (!item.is_pattern) hint_at_one_creation(client, item.text);
}

/* An unknown type is no error, as it may yet be published, but it would leave the screen empty. */
void hint_at_types(ncs_client *client, const char *channel, char *const *types) {
    catalog known = {0};
    if (!*types || is_channel_list(channel) || catalog_load(&known, client, channel)) return;
    for (; *types; types++) {
        const ncs_type *type = NULL;
        if (strchr(*types, '*') || catalog_find(&known, *types, &type) != NCS_NOT_FOUND) continue;
        failure unseen = failure_keep(NCS_NOT_FOUND);
        near_channel namesake = {.name = *types};
        if (strcasecmp(*types, channel) != 0) search_channels(client, &namesake, true);
        if (*namesake.best.text)
            command_say("note: \"%s\" is taken as a type, which channel \"%s\" has not seen; for "
                        "the channel of that name too, write: ncs sub %s,%s",
                        *types, channel, channel, namesake.best.text);
        else if (catalog_nearest(&known, *types))
            command_say("note: %s", unseen.text);
    }
    catalog_free(&known);
}

static bool matches_any(const json_t *names, const char *pattern) {
    for (size_t i = 0; i < json_array_size(names); i++)
        if (channel_list_matches(pattern, json_string_value(json_array_get(names, i)))) return true;
    return false;
}

/* No one channel knows the list's types, and a type is often named after its channel. So letter
 * case counts here, and so do only the channels that the list lacks. */
static bool means_other_channels(const json_t *names, const char *channels, const char *type) {
    for (size_t i = 0; *type != '*' && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (fnmatch(type, name, 0) == 0 && !strstr(channels, name) &&
            !channel_list_matches(channels, name))
            return true;
    }
    return false;
}

void hint_at_list(ncs_client *client, const char *channels, char *const *types) {
    json_t *names = is_channel_list(channels) ? list_channels(client) : NULL;
    if (!names) return;
    channel_item item;
    for (const char *rest = channels; channel_list_next(&rest, &item);)
        if (item.is_pattern && !matches_any(names, item.text))
            command_say("note: no channel matches \"%s\" yet", item.text);
    for (; *types; types++)
        if (means_other_channels(names, channels, *types))
            command_say("note: \"%s\" is taken as a type; for the channels of that name too, "
                        "write: ncs sub '%s,%s'",
                        *types, channels, *types);
    json_decref(names);
}

/* Offers each type that the responder takes. It returns true if `type` itself is among them. */
static bool offer_types(const json_t *responder, const char *type, spelling *search) {
    const json_t *subscriptions = json_object_get(responder, "subscriptions");
    for (size_t i = 0; i < json_array_size(subscriptions); i++) {
        const char *taken =
            json_string_value(json_object_get(json_array_get(subscriptions, i), "type"));
        if (!taken) continue;
        if (name_matches(taken, type)) return true;
        const char *candidate = name_last_part(taken);
        if (!strchr(candidate, '*') && strcmp(candidate, search->word) != 0)
            spelling_offer(search, candidate);
    }
    return false;
}

void hint_at_request_type(ncs_client *client, const char *channel, const char *type,
                          const char *known) {
    failure refusal = failure_keep(NCS_NOT_BEGUN);
    char *text = NULL;
    json_t *info = ncs_admin_info(client, channel, &text) ? NULL : json_loads(text, 0, NULL);
    const json_t *responders = json_object_get(info, "responders");
    spelling search = {.word = name_last_part(type)};
    bool is_taken = false;
    for (size_t i = 0; i < json_array_size(responders) && !is_taken; i++)
        is_taken = offer_types(json_array_get(responders, i), type, &search);
    const char *meant = search.best ? search.best : known;
    if (meant && !is_taken)
        error_set("%s; did you mean \"%s\"?", refusal.text, meant);
    else
        failure_restore(&refusal);
    json_decref(info);
    ncs_free(text);
}
