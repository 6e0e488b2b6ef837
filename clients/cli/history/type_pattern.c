/* Chooses between a short name and "*.NAME" by the types that the channels have seen. */
#include "clients/cli/history/type_pattern.h"

#include <stdio.h>
#include <string.h>

#include "cdb/channel_list.h"
#include "clients/cli/support/command.h"
#include "clients/cli/support/subscribing.h"
#include "clients/monitor/figures.h"

/* The reports of those of the channels that answer, by name. The query tells of the others. */
static json_t *load_reports(ncs_client *client, const char *channels) {
    json_t *reports = json_object(), *each = NULL;
    char *text = NULL;
    bool has_pattern = strchr(channels, '*');
    json_t *site =
        has_pattern && !ncs_admin_overview(client, &text) ? json_loads(text, 0, NULL) : NULL;
    ncs_free(text);
    size_t index = 0;
    json_array_foreach (json_object_get(site, "channels"), index, each) {
        const char *name = figure_text(each, "channel");
        if (channel_list_matches(channels, name)) json_object_set(reports, name, each);
    }
    json_decref(site);
    for (channel_item item; channel_list_next(&channels, &item);) {
        if (item.is_pattern || ncs_admin_info(client, item.text, &text)) continue;
        json_object_set_new(reports, item.text, json_loads(text, 0, NULL));
        ncs_free(text);
    }
    return reports;
}

/* A type that matches `pattern` and not `except`, or NULL. */
static const char *find_type(json_t *reports, const char *pattern, const char *except) {
    const char *channel = NULL;
    json_t *report = NULL, *type = NULL;
    size_t index = 0;
    json_object_foreach (reports, channel, report) {
        json_array_foreach (json_object_get(report, "types"), index, type) {
            const char *name = json_string_value(type);
            if (name && name_matches(pattern, name) && !name_matches(except, name)) return name;
        }
    }
    return NULL;
}

type_pattern type_pattern_choose(ncs_client *client, const char *channels, const char *type) {
    type_pattern typed, anywhere;
    snprintf(typed.text, sizeof typed.text, "%s", type);
    if (!strcmp(type, "*")) return typed;
    if (!type_in_any_package(type, anywhere.text)) anywhere = typed;
    json_t *reports = load_reports(client, channels);
    bool as_typed = find_type(reports, type, "");
    const char *packaged = find_type(reports, anywhere.text, type);
    if (as_typed && packaged)
        command_say("note: --type \"%s\" leaves out \"%s\"; for both, write: --type '*%s'", type,
                    packaged, type);
    if (!as_typed && !packaged && json_object_size(reports))
        command_say("note: no type that matches \"%s\" has been seen on %s", type, channels);
    json_decref(reports);
    return as_typed ? typed : anywhere;
}
