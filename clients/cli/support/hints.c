/* Notes on standard error about names that may not be what the user meant. */
#include "clients/cli/support/hints.h"

#include <jansson.h>
#include <string.h>
#include <strings.h>

#include "base/near_channel.h"
#include "cdb/channel_list.h"
#include "clients/c/creation.h"
#include "clients/cli/support/catalog.h"
#include "clients/cli/support/command.h"

/* Of all services' channels, the one nearest to the name or equal to it, as far as the key may see
 * them. Naming knows them all, so a frozen service delays nothing. */
static void search_channels(ncs_client *client, near_channel *search, bool exact) {
    char *text = NULL;
    json_t *entries = ncs_admin_names(client, &text) ? NULL : json_loads(text, 0, NULL);
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach (entries, index, entry) {
        const char *id = NULL, *kind = NULL;
        if (json_unpack((json_t *)entry, "{ss ss}", "id", &id, "kind", &kind) != 0 ||
            strcmp(kind, "channels") != 0)
            continue;
        if (!exact)
            near_channel_offer(search, id);
        else if (!strcasecmp(id, search->name))
            snprintf(search->best.text, sizeof search->best.text, "%s", id);
    }
    json_decref(entries);
    ncs_free(text);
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
