/* Finds the Channels folder of an ACS tree, and the files there that ACS reads. */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/name.h"
#include "cdb/folder.h"
#include "cdb/import/translate.h"

enum { MAX_CHANNELS = 20000 };

/* In ACS a folder NAME is described by its file NAME.xml, and its subfolders are its children. */
typedef struct acs_folder {
    import *job;
    const char *name;
    bool described;
} acs_folder;

typedef void visit_fn(acs_folder *folder, const folder_item *item);

static bool is_folder(const char *path) {
    struct stat facts;
    return !stat(path, &facts) && S_ISDIR(facts.st_mode);
}

static int is_visible(const struct dirent *item) {
    return *item->d_name != '.';
}

/* Not folder_walk, which would pass over a channel with a name such as README_EVENTS. */
static void walk(acs_folder *folder, const char *path, visit_fn *visit) {
    problem_list *problems = &folder->job->problems;
    struct dirent **items = NULL;
    int count = scandir(path, &items, is_visible, versionsort);
    if (count < 0) problems_add(problems, path, 0, "cannot read the folder: %s", strerror(errno));
    if (count > MAX_CHANNELS + 1) /* with Channels.xml */
        problems_add(problems, path, 0, "more than the limit of %d channels", MAX_CHANNELS);
    for (int i = 0; i < count; i++) {
        char *child = NULL;
        if (asprintf(&child, "%s/%s", path, items[i]->d_name) < 0) {
            problems->out_of_memory = true;
        } else {
            folder_item item = {child, items[i]->d_name, .is_folder = is_folder(child)};
            if (count <= MAX_CHANNELS + 1) visit(folder, &item);
            free(child);
        }
        free(items[i]);
    }
    free(items);
}

static bool is_xml(const folder_item *item) {
    return !item->is_folder && !fnmatch("*.xml", item->name, FNM_CASEFOLD);
}

/* Whether this is the folder's own file. Of several that differ in case, the first is. */
static bool describes(acs_folder *folder, const folder_item *item) {
    size_t length = strlen(folder->name);
    if (folder->described || !is_xml(item) || strlen(item->name) != length + strlen(".xml"))
        return false;
    return folder->described = !strncasecmp(item->name, folder->name, length);
}

static void add_file(import *job, const char *from, const char *root, translate_fn *translate,
                     const char *to) {
    xml_file file;
    if (!xml_open(&file, from, root, job)) return;
    buffer yaml = {0};
    buffer_printf(&yaml, "# Imported from ACS by ncs cdb import.\n");
    translate(&file, &yaml);
    xml_close(&file);
    if (yaml.size > MAX_FILE_SIZE)
        problems_add(&job->problems, from, 0, "as YAML it is larger than the limit of 1 MiB");
    if (yaml.failed ||
        json_object_set_new(job->files, to, json_stringn((const char *)yaml.data, yaml.size)))
        job->problems.out_of_memory = true;
    buffer_free(&yaml);
}

static ncs_status check_channel(const import *job, const char *name) {
    if (name_check_channel(name)) return NCS_INVALID;
    if (strchr(name, '@'))
        return fail(NCS_INVALID, "settings go by the part of a channel's name before the @");
    const char *twin = json_string_value(json_object_get(job->channels, name_fold(name).text));
    if (twin)
        return fail(NCS_INVALID, "\"%s\" differs only in letter case from the channel \"%s\"", name,
                    twin);
    return NCS_OK;
}

static void add_channel(import *job, const char *name, const char *path) {
    if (check_channel(job, name)) {
        problems_add(&job->omitted, path, 0, "%s", ncs_last_error());
        return;
    }
    char to[PATH_MAX];
    snprintf(to, sizeof to, "channels/%s.yaml", name);
    add_file(job, path, "EventChannel", translate_channel, to);
    if (json_object_set_new(job->channels, name_fold(name).text, json_string(name)))
        job->problems.out_of_memory = true;
}

static void visit_channel(acs_folder *folder, const folder_item *item) {
    import *job = folder->job;
    if (describes(folder, item))
        add_channel(job, folder->name, item->path);
    else if (is_xml(item))
        problems_add(&job->omitted, item->path, 0, "ACS reads only %s.xml in this folder",
                     folder->name);
    else if (item->is_folder && folder_item_holds_settings(item, &job->problems))
        problems_add(&job->omitted, item->path, 0,
                     "a channel's name cannot hold a slash; move these channels up into Channels");
}

static void visit_top(acs_folder *folder, const folder_item *item) {
    import *job = folder->job;
    if (describes(folder, item))
        add_file(job, item->path, "Channels", translate_mapping, "services.yaml");
    else if (item->is_folder)
        walk(&(acs_folder){job, .name = item->name}, item->path, visit_channel);
    else if (is_xml(item))
        problems_add(&job->omitted, item->path, 0,
                     "ACS reads a channel from NAME/NAME.xml; move it into such a folder");
    else if (access(item->path, F_OK))
        problems_add(&job->problems, item->path, 0, "cannot read it: %s", strerror(errno));
}

/* A folder with none of the usual ones in it is taken for Channels itself, whatever its name,
 * unless it is some other part of an ACS tree. */
static ncs_status find_channels(const char *source, char *path) {
    static const char *const ways[] = {"CDB/MACI/Channels", "MACI/Channels", "Channels", NULL};
    static const char *const others[] = {"CDB", "MACI", "Components", "Managers", NULL};
    size_t length = strlen(source);
    while (length > 1 && source[length - 1] == '/') length--;
    if (access(source, F_OK)) return fail(NCS_INVALID, "\"%s\": %s", source, strerror(errno));
    for (const char *const *way = ways; *way; way++) {
        snprintf(path, PATH_MAX, "%.*s/%s", (int)length, source, *way);
        if (is_folder(path)) return NCS_OK;
    }
    for (const char *const *other = others; *other; other++) {
        snprintf(path, PATH_MAX, "%.*s/%s", (int)length, source, *other);
        if (is_folder(path))
            return fail(NCS_INVALID, "%s has no MACI/Channels, so it configures no channel",
                        source);
    }
    snprintf(path, PATH_MAX, "%.*s", (int)length, source);
    return NCS_OK;
}

ncs_status import_read(import *job, const char *source) {
    job->files = json_object();
    job->channels = json_object();
    job->services = json_object();
    job->outcomes = json_object();
    if (!job->files || !job->channels || !job->services || !job->outcomes) return fail_memory();

    char path[PATH_MAX];
    ncs_status status = find_channels(source, path);
    if (status) return status;
    walk(&(acs_folder){job, .name = "Channels"}, path, visit_top);
    status = problems_status(&job->problems);
    if (!status && json_object_size(job->files) == 0)
        return fail(NCS_INVALID,
                    "nothing to import in %s; name the folder that holds CDB, or CDB, MACI or "
                    "Channels itself",
                    path);
    return status;
}

void import_clear(import *job) {
    json_decref(job->files);
    json_decref(job->channels);
    json_decref(job->services);
    json_decref(job->outcomes);
}
