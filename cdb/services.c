/* services.yaml: which service hosts which channel.
 *
 * Matching ignores letter case. Names that differ in case alone thus reach the same service, which
 * is the only place where the clash can be seen. */
#include "cdb/services.h"

#include <stdlib.h>
#include <string.h>

#include "base/name.h"
#include "cdb/address.h"
#include "cdb/document.h"
#include "cdb/settings.h"
#include "cdb/word.h"

struct route {
    address pattern;
    char *service;
    size_t line;
};

static const route *first_covering(const route_list *routes, const address *target) {
    for (size_t i = 0; i < routes->count; i++) {
        if (address_covers(&routes->items[i].pattern, target)) return &routes->items[i];
    }
    return NULL;
}

/* Returns a copy of the service's name, or NULL. */
static char *read_service(document *file, const entry *item) {
    const char *text = document_text(file, item);
    if (!text) return NULL;
    if (name_check_word("service name", text)) {
        document_problem(file, item->line, "%s", ncs_last_error());
        return NULL;
    }
    char *service = strdup(text);
    if (!service) file->problems->out_of_memory = true;
    return service;
}

static void read_routes(document *file, const entry *section,
                        ncs_status (*parse)(const char *, address *), route_list *routes) {
    size_t count = document_count(file, section);
    if (count == 0) return;
    routes->items = calloc(count, sizeof *routes->items);
    if (!routes->items) {
        file->problems->out_of_memory = true;
        return;
    }
    json_t *seen = json_object();
    for (size_t i = 0; i < count; i++) {
        entry item;
        if (!document_entry(file, section, i, &item)) continue;
        route next = {.line = item.line};
        if (parse(item.key, &next.pattern)) {
            document_problem(file, item.line, "%s", ncs_last_error());
            continue;
        }
        if (!document_name_once(file, &item, seen)) continue;
        const route *earlier = first_covering(routes, &next.pattern);
        if (earlier)
            document_problem(file, item.line,
                             "\"%s\" would never apply, as line %zu matches first; move it up",
                             item.key, earlier->line);
        next.service = read_service(file, &item);
        if (next.service) routes->items[routes->count++] = next;
    }
    json_decref(seen);
}

static bool read_boolean(document *file, const entry *item) {
    const setting key = {.kind = SETTING_BOOLEAN, .choices = setting_booleans};
    const char *text = document_text(file, item);
    int64_t value = false;
    if (text && setting_parse_value(&key, text, &value))
        document_problem(file, item->line, "%s: %s", item->key, ncs_last_error());
    return value;
}

void service_map_read(const char *path, problem_list *problems, service_map *map) {
    enum { CHANNELS, DOMAINS, FALLBACK, ONLY_CONFIGURED, KEY_COUNT };
    static const char *const keys[KEY_COUNT + 1] = {"Channels", "Domains", "Default",
                                                    "OnlyConfiguredChannels"};
    document file;
    entry root;
    if (!document_open(&file, path, problems, &root)) return;
    size_t lines[KEY_COUNT] = {0}, count = document_count(&file, &root);
    for (size_t i = 0; i < count; i++) {
        entry item;
        size_t key = 0;
        if (!document_entry(&file, &root, i, &item)) continue;
        if (WORD_FIND("key", item.key, keys, &key)) {
            document_problem(&file, item.line, "%s", ncs_last_error());
            continue;
        }
        if (!document_once(&file, &item, &lines[key])) continue;
        if (key == CHANNELS) read_routes(&file, &item, address_parse, &map->channels);
        if (key == DOMAINS) read_routes(&file, &item, address_parse_domain, &map->domains);
        if (key == FALLBACK) map->fallback = read_service(&file, &item);
        if (key == ONLY_CONFIGURED) map->only_configured = read_boolean(&file, &item);
    }
    document_close(&file);
}

static void free_routes(route_list *routes) {
    for (size_t i = 0; i < routes->count; i++) free(routes->items[i].service);
    free(routes->items);
}

void service_map_clear(service_map *map) {
    free_routes(&map->channels);
    free_routes(&map->domains);
    free(map->fallback);
    *map = (service_map){0};
}

const char *service_map_find(const service_map *map, const char *channel) {
    address target = address_of(channel);
    const route *found = first_covering(&map->channels, &target);
    if (!found) found = first_covering(&map->domains, &target);
    return found ? found->service : service_map_default(map);
}

const char *service_map_default(const service_map *map) {
    return map->fallback ? map->fallback : DEFAULT_SERVICE;
}

const char *service_map_named(const service_map *map, size_t index) {
    if (index < map->channels.count) return map->channels.items[index].service;
    index -= map->channels.count;
    if (index < map->domains.count) return map->domains.items[index].service;
    return index == map->domains.count ? map->fallback : NULL;
}

static bool routes_equal(const route_list *one, const route_list *other) {
    bool equal = one->count == other->count;
    for (size_t i = 0; equal && i < one->count; i++)
        equal = address_equal(&one->items[i].pattern, &other->items[i].pattern) &&
                !strcmp(one->items[i].service, other->items[i].service);
    return equal;
}

bool service_map_equal(const service_map *one, const service_map *other) {
    return one->only_configured == other->only_configured &&
           routes_equal(&one->channels, &other->channels) &&
           routes_equal(&one->domains, &other->domains) &&
           !strcmp(service_map_default(one), service_map_default(other));
}
