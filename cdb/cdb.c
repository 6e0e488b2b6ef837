/* The configuration database: which files make up a tree, and looking channels up in it. */
#include "cdb/cdb.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"
#include "base/name.h"
#include "base/text.h"
#include "cdb/access.h"
#include "cdb/families.h"
#include "cdb/folder.h"
#include "cdb/services.h"

enum { MAX_CHANNELS = 20000 };

typedef struct channel_entry {
    name_key key;
    char *name;
    json_t *file;
    settings values; /* merged with those of its families */
} channel_entry;

struct cdb {
    channel_entry *channels; /* sorted by key, once loaded */
    size_t channel_count;
    families *families;
    service_map services;
    access_list access;
    bool has_access;
};

typedef struct loader {
    cdb *tree;
    problem_list problems;
    size_t channel_capacity;
    bool too_many;
    bool access_only;
    json_t *claimed; /* the file that holds each channel and each part of the tree */
} loader;

/* False, after a report, if an earlier file holds the same thing. */
static bool claim(loader *load, const char *key, const folder_item *item) {
    const char *earlier = json_string_value(json_object_get(load->claimed, key));
    if (earlier) {
        problems_add(&load->problems, item->path, 0,
                     "\"%s\" beside it holds the same settings, as neither letter case nor the "
                     "ending counts; keep one of them",
                     earlier);
        return false;
    }
    if (!json_object_set_new(load->claimed, key, json_string(item->name))) return true;
    load->problems.out_of_memory = true;
    return false;
}

static ncs_status check_channel_file(const folder_item *item) {
    if (item->is_folder)
        return fail(NCS_INVALID, "folders in channels/ are not read; each channel's settings go in "
                                 "channels/CHANNEL.yaml");
    if (!item->stem)
        return fail(NCS_INVALID, "this is not read; name it CHANNEL.yaml, or remove it");
    if (strchr(item->stem, '*'))
        return fail(NCS_INVALID,
                    "a pattern goes inside the file, as in \"" FAMILY_KEY ": %s\"; "
                    "give the file a name without *",
                    item->stem);
    if (name_check_channel(item->stem))
        return fail(NCS_INVALID, "the file must be named after its channel: %s", ncs_last_error());
    if (strchr(item->stem, '@'))
        return fail(NCS_INVALID,
                    "settings go by the part of a channel's name before the @; rename it to "
                    "\"%.*s.yaml\"",
                    (int)strcspn(item->stem, "@"), item->stem);
    return NCS_OK;
}

static channel_entry *add_channel(loader *load, const char *name) {
    cdb *tree = load->tree;
    if (tree->channel_count == load->channel_capacity) {
        size_t capacity = MAX(16, load->channel_capacity * 2);
        channel_entry *channels = reallocarray(tree->channels, capacity, sizeof *channels);
        if (!channels) return NULL;
        tree->channels = channels;
        load->channel_capacity = capacity;
    }
    char *copy = strdup(name);
    if (!copy) return NULL;
    tree->channels[tree->channel_count] = (channel_entry){.key = name_fold(name), .name = copy};
    return &tree->channels[tree->channel_count++];
}

static void visit_channel(const folder_item *item, void *user) {
    loader *load = user;
    if (load->too_many) return;
    if (check_channel_file(item)) {
        problems_add(&load->problems, item->path, 0, "%s", ncs_last_error());
        return;
    }
    if (!claim(load, name_fold(item->stem).text, item)) return;
    load->too_many = load->tree->channel_count == MAX_CHANNELS;
    if (load->too_many) {
        problems_add(&load->problems, item->path, 0, "more than the limit of %d channels",
                     MAX_CHANNELS);
        return;
    }
    json_t *file = channel_file_read(item->path, &load->problems);
    if (json_object_get(file, FAMILY_KEY)) {
        families_add(load->tree->families, file, &load->problems);
    } else if (file) {
        channel_entry *channel = add_channel(load, item->stem);
        if (channel)
            channel->file = json_incref(file);
        else
            load->problems.out_of_memory = true;
    }
    json_decref(file);
}

/* `own` is NULL for a channel that has no file of its own. */
static file_stack files_of(const cdb *tree, const channel_entry *own, const char *channel) {
    file_stack stack = {0};
    if (own) stack.files[stack.count++] = own->file;
    if (tree) families_stack(tree->families, channel, &stack);
    return stack;
}

static void read_channels(loader *load, const char *path) {
    folder_walk(path, &load->problems, visit_channel, load);
    json_t *told = json_object();
    families_check(load->tree->families, &load->problems, told);
    for (size_t i = 0; i < load->tree->channel_count; i++) {
        channel_entry *each = &load->tree->channels[i];
        file_stack stack = files_of(load->tree, each, each->name);
        merge_settings(&stack, each->name, &load->problems, told, &each->values);
    }
    json_decref(told);
}

static void read_services(loader *load, const char *path) {
    service_map_read(path, &load->problems, &load->tree->services);
}

static void read_access(loader *load, const char *path) {
    load->tree->has_access = true;
    access_list_read(path, &load->problems, &load->tree->access);
}

/* What the top of a tree may hold. */
static const struct part {
    const char *stem;
    const char *shown; /* also its key among the claims: no channel's name holds a slash */
    bool is_yaml;
    void (*read)(loader *load, const char *path);
} parts[] = {
    {"channels", "/channels", false, read_channels},
    {"services", "/services.yaml", true, read_services},
    {"access", "/access.yaml", true, read_access},
};

/* Anything else at the top is an error only if settings could be lost with it. */
static void check_stray(loader *load, const folder_item *item) {
    name_key stem = name_fold(item->name);
    stem.text[strcspn(stem.text, ".")] = '\0';
    const struct part *meant = NULL;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        spelling nearest = {.word = stem.text};
        spelling_offer(&nearest, parts[i].stem);
        if (nearest.best && nearest.distance <= 2) meant = &parts[i];
    }
    bool bare = !strchr(item->name, '.');
    if (!(meant && bare) && !folder_item_holds_settings(item, &load->problems)) return;
    if (meant && meant->is_yaml != item->is_folder)
        problems_add(&load->problems, item->path, 0, "this is not read; did you mean \"%s\"?",
                     meant->shown + 1);
    else
        problems_add(&load->problems, item->path, 0,
                     "this is not read: a configuration folder holds services.yaml, access.yaml "
                     "and channels/CHANNEL.yaml; move it, or name the folder that has those");
}

static void visit_top(const folder_item *item, void *user) {
    loader *load = user;
    if (*item->name == '.') return; /* such as .gitlab-ci.yml */
    for (const struct part *part = parts; part < parts + COUNT_OF(parts); part++) {
        const char *stem = part->is_yaml ? item->stem : item->name;
        if (!stem || strcmp(name_fold(stem).text, part->stem)) continue;
        bool wanted = !load->access_only || part->read == read_access;
        if (wanted && claim(load, part->shown, item)) part->read(load, item->path);
        return;
    }
    if (!load->access_only) check_stray(load, item);
}

/* Also compares a bare name_key with an entry, which starts with one. */
static int by_key(const void *one, const void *other) {
    return strcmp(((const name_key *)one)->text, ((const name_key *)other)->text);
}

static ncs_status load_folder(loader load, const char *folder, cdb **tree) {
    *tree = NULL;
    load.tree = calloc(1, sizeof(cdb));
    if (!load.tree) return fail_memory();
    load.tree->families = families_new();
    load.problems.out_of_memory = !load.tree->families;
    if (folder && load.tree->families) {
        load.claimed = json_object();
        folder_walk(folder, &load.problems, visit_top, &load);
        json_decref(load.claimed);
    }
    ncs_status status = problems_status(&load.problems);
    if (status) {
        cdb_free(&load.tree);
        return status;
    }
    if (load.tree->channels)
        qsort(load.tree->channels, load.tree->channel_count, sizeof(channel_entry), by_key);
    *tree = load.tree;
    return NCS_OK;
}

ncs_status cdb_load(const char *folder, cdb_problem_fn *on_problem, void *user, cdb **tree) {
    return load_folder((loader){.problems = {.on_problem = on_problem, .user = user}}, folder,
                       tree);
}

ncs_status cdb_load_access(const char *folder, cdb **tree) {
    return load_folder((loader){.access_only = true}, folder, tree);
}

void cdb_swap_access(cdb *one, cdb *other) {
    cdb before = *one;
    one->access = other->access;
    one->has_access = other->has_access;
    other->access = before.access;
    other->has_access = before.has_access;
}

void cdb_free(cdb **tree) {
    if (!*tree) return;
    for (size_t i = 0; i < (*tree)->channel_count; i++) {
        free((*tree)->channels[i].name);
        json_decref((*tree)->channels[i].file);
        merge_clear(&(*tree)->channels[i].values);
    }
    families_free((*tree)->families);
    free((*tree)->channels);
    service_map_clear(&(*tree)->services);
    access_list_clear(&(*tree)->access);
    free(*tree);
    *tree = NULL;
}

/* The entry for the part of the name before any @, in whatever letter case. */
static const channel_entry *find_channel(const cdb *tree, const char *channel) {
    if (!tree || !tree->channels) return NULL;
    name_key key = name_fold(channel);
    key.text[strcspn(key.text, "@")] = '\0';
    return bsearch(&key, tree->channels, tree->channel_count, sizeof(channel_entry), by_key);
}

static bool same_case(const channel_entry *found, const char *channel) {
    return !strncmp(found->name, channel, strlen(found->name));
}

static const channel_entry *own_file(const cdb *tree, const char *channel) {
    const channel_entry *found = find_channel(tree, channel);
    return found && same_case(found, channel) ? found : NULL;
}

static bool has_pattern(const cdb *tree, const char *pattern) {
    const char *each = NULL;
    for (size_t i = 0; (each = cdb_pattern(tree, i)); i++)
        if (!strcasecmp(each, pattern)) return true;
    return false;
}

static void compare_families(const cdb *before, const cdb *after, const change_list *changes) {
    const char *each = NULL;
    for (size_t i = 0; (each = cdb_pattern(before, i)); i++)
        if (!has_pattern(after, each))
            changes_add(changes, "channel %s: the pattern was removed", each);
    for (size_t i = 0; (each = cdb_pattern(after, i)); i++) {
        if (!has_pattern(before, each))
            changes_add(changes, "channel %s: the pattern was added", each);
        const settings *old = NULL, *new = NULL;
        if (!families_settings(before->families, each, &old) &&
            !families_settings(after->families, each, &new))
            changes_add_settings(changes, each, old, new);
    }
}

void cdb_compare(const cdb *before, const cdb *after, cdb_change_fn *tell, void *user) {
    const change_list changes = {tell, user};
    for (size_t i = 0; i < before->channel_count; i++)
        if (!own_file(after, before->channels[i].name))
            changes_add(&changes, "channel %s: its file was removed", before->channels[i].name);
    for (size_t i = 0; i < after->channel_count; i++) {
        const channel_entry *each = &after->channels[i];
        if (!own_file(before, each->name))
            changes_add(&changes, "channel %s: its file was added", each->name);
        changes_add_settings(&changes, each->name, cdb_settings(before, each->name), &each->values);
    }
    compare_families(before, after, &changes);
    if (!service_map_equal(&before->services, &after->services))
        changes_add(&changes, "services.yaml changed");
    cdb_compare_access(before, after, tell, user);
}

void cdb_compare_access(const cdb *before, const cdb *after, cdb_change_fn *tell, void *user) {
    access_list_compare(&before->access, &after->access, &(change_list){tell, user});
}

static ncs_status find_settings(const cdb *tree, const char *channel, const settings **values) {
    const channel_entry *own = own_file(tree, channel);
    *values = own ? &own->values : &settings_default;
    return own || !tree ? NCS_OK : families_settings(tree->families, channel, values);
}

ncs_status cdb_prepare(const cdb *tree, const char *channel) {
    const settings *values = NULL;
    return find_settings(tree, channel, &values);
}

const settings *cdb_settings(const cdb *tree, const char *channel) {
    const settings *values = NULL;
    find_settings(tree, channel, &values);
    return values;
}

json_t *cdb_origins(const cdb *tree, const char *channel) {
    file_stack stack = files_of(tree, own_file(tree, channel), channel);
    return merge_origins(&stack, cdb_settings(tree, channel));
}

bool cdb_is_configured(const cdb *tree, const char *channel) {
    return files_of(tree, own_file(tree, channel), channel).count > 0;
}

bool cdb_only_configured(const cdb *tree) {
    return tree && tree->services.only_configured;
}

ncs_status cdb_check_case(const cdb *tree, const char *channel) {
    const channel_entry *found = find_channel(tree, channel);
    if (!found || same_case(found, channel)) return NCS_OK;
    return fail(NCS_CONFLICT,
                "channel \"%s\" differs only in letter case from the configured channel \"%s\"; "
                "use that spelling",
                channel, found->name);
}

const char *cdb_service(const cdb *tree, const char *channel) {
    return tree ? service_map_find(&tree->services, channel) : DEFAULT_SERVICE;
}

const char *cdb_default_service(const cdb *tree) {
    return tree ? service_map_default(&tree->services) : DEFAULT_SERVICE;
}

const char *cdb_named_service(const cdb *tree, size_t index) {
    return tree ? service_map_named(&tree->services, index) : NULL;
}

bool cdb_has_access(const cdb *tree) {
    return tree && tree->has_access;
}

size_t cdb_key_count(const cdb *tree) {
    return tree ? tree->access.count : 0;
}

static const listed_key *find_key(const cdb *tree, const char *key) {
    return tree ? access_list_find(&tree->access, key) : NULL;
}

const char *cdb_key_name(const cdb *tree, const char *key) {
    if (!key) return "";
    const listed_key *found = find_key(tree, key);
    return found ? listed_key_name(found) : NULL;
}

ncs_status cdb_check_key(const cdb *tree, const char *key) {
    if (cdb_key_name(tree, key)) return NCS_OK;
    return fail(NCS_DENIED, "unknown key \"%s\": access.yaml does not list it", key);
}

ncs_status cdb_check_right(const cdb *tree, const char *key, right rights, const char *channel) {
    const listed_key *found = key ? find_key(tree, key) : NULL;
    return found ? listed_key_check_right(found, rights, channel) : cdb_check_key(tree, key);
}

ncs_status cdb_check_register(const cdb *tree, const char *key, const char *service) {
    const listed_key *found = key ? find_key(tree, key) : NULL;
    return found ? listed_key_check_register(found, service) : cdb_check_key(tree, key);
}

ncs_status cdb_check_name(const cdb *tree, const char *key, reservation kind, const char *name,
                          const char *channel, const char *holder) {
    const listed_key *own = key ? find_key(tree, key) : NULL;
    if (!own) return cdb_check_key(tree, key);
    if (listed_key_reserves(own, kind, name)) return NCS_OK;
    const listed_key *other = access_list_find_reserver(&tree->access, kind, name);
    if (other)
        return fail(NCS_DENIED,
                    "access.yaml reserves the %s \"%s\" for key \"%s\", and not for key \"%s\"",
                    kind == RESERVED_GROUP ? "group" : "durable name", name, listed_key_name(other),
                    listed_key_name(own));
    other = find_key(tree, holder);
    if (!other || other == own) return NCS_OK;
    const char *quote = strchr(channel, '*') ? "'" : ""; /* for the shell */
    return fail(NCS_DENIED,
                "the durable name \"%s\" on channel \"%s\" belongs to key \"%s\"; to pass it to "
                "key \"%s\", an administrator runs: ncs release %s%s%s %s",
                name, channel, listed_key_name(other), listed_key_name(own), quote, channel, quote,
                name);
}

size_t cdb_channel_count(const cdb *tree) {
    return tree ? tree->channel_count : 0;
}

const char *cdb_channel_name(const cdb *tree, size_t index) {
    return index < cdb_channel_count(tree) ? tree->channels[index].name : NULL;
}

const char *cdb_pattern(const cdb *tree, size_t index) {
    return tree ? families_pattern(tree->families, index) : NULL;
}
