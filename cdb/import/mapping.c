/* ACS's Channels.xml, into services.yaml.
 *
 * ACS tries the channel patterns from the top, then the domain, then the default, as we do. But its
 * patterns heed letter case and also know ? and [...]. */
#include <string.h>

#include "base/name.h"
#include "cdb/import/translate.h"

/* ACS appends this to the name of a service that lacks it. */
#define FACTORY "NotifyEventChannelFactory"

typedef struct section {
    const char *element;
    const char *key;
    const char *what;
} section;

static const section sections[] = {
    {"Channels_", "Channels", "channel pattern"},
    {"Domains", "Domains", "domain"},
    {0},
};

/* Our name for the service, borrowed from the attribute. NULL after a report. */
static const char *service_name(xml_file *file, xml_node *attribute) {
    char *name = attribute->value;
    size_t length = strlen(name), suffix = strlen(FACTORY);
    if (length >= suffix && !strcmp(name + length - suffix, FACTORY)) name[length - suffix] = '\0';
    const char *ours = *name ? name : DEFAULT_SERVICE;
    if (name_check_word("service name", ours)) {
        xml_report(file, omitted, attribute, "%s", ncs_last_error());
        return NULL;
    }
    if (json_object_set_new(file->job->services, ours, json_true()))
        file->job->problems.out_of_memory = true;
    return ours;
}

/* `earlier` has the line of each name written so far, by that name in lower case. */
static ncs_status check_route(const section *part, const char *name, json_t *earlier) {
    if (strpbrk(name, "?["))
        return fail(NCS_INVALID,
                    "the %s \"%.200s\" has a wildcard other than *; list what it stands for in "
                    "services.yaml",
                    part->what, name);
    if (name_check_pattern(part->what, name)) return NCS_INVALID;
    if (strlen(name) > NAME_MAX_CHANNEL)
        return fail(NCS_INVALID, "\"%.40s...\" is longer than a channel name can be", name);
    name_key key = name_fold(name);
    const char *pattern = NULL;
    const json_t *line = NULL;
    json_object_foreach (earlier, pattern, line) {
        if (name_matches(pattern, key.text))
            return fail(NCS_INVALID,
                        "\"%s\" would never apply, as line %lld matches first when letter case is "
                        "ignored",
                        name, json_integer_value(line));
    }
    return NCS_OK;
}

static void translate_section(xml_file *file, xml_node *list, const section *part, buffer *yaml) {
    json_t *earlier = json_object();
    for (xml_node *item = NULL; (item = xml_take_entry(list, item));) {
        const xml_node *name = xml_require(file, item, "Name");
        xml_node *target = xml_require(file, item, "NotificationService");
        if (!name || !target) continue;
        if (check_route(part, name->value, earlier)) {
            xml_report(file, omitted, name, "%s", ncs_last_error());
            continue;
        }
        const char *service = service_name(file, target);
        if (!service) continue;
        if (json_object_size(earlier) == 0) buffer_printf(yaml, "%s:\n", part->key);
        buffer_printf(yaml, "  \"%s\": \"%s\"\n", name->value, service);
        if (json_object_set_new(earlier, name_fold(name->value).text,
                                json_integer((json_int_t)name->line)))
            file->job->problems.out_of_memory = true;
    }
    json_decref(earlier);
}

void translate_mapping(xml_file *file, buffer *yaml) {
    xml_node *mapping = xml_take(file->root, XML_ELEMENT, "NotificationServiceMapping");
    for (const section *part = sections; part->key; part++)
        translate_section(file, xml_take(mapping, XML_ELEMENT, part->element), part, yaml);
    xml_node *fallback = xml_take(mapping, XML_ATTRIBUTE, "DefaultNotificationService");
    const char *service = fallback ? service_name(file, fallback) : NULL;
    if (service)
        buffer_printf(yaml, "Default: \"%s\"\n", service);
    else if (json_object_set_new(file->job->services, DEFAULT_SERVICE, json_true()))
        file->job->problems.out_of_memory = true;
}
