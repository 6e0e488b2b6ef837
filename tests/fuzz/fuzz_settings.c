/* The files that users write. An input is one letter for the kind of file, and then its content. */
#include <string.h>

#include "base/macros.h"
#include "base/name.h"
#include "cdb/cdb.h"
#include "cdb/import/import.h"
#include "tests/fuzz/fuzz.h"
#include "transport/key_file.h"

/* As in the seeds. */
#define LISTED_KEY "E/M:zst!eu[FRr565cxJ73nKy?&km/&AGlws(Z@Q"

static void on_problem(const char *message, void *count) {
    require_inert(message);
    ++*(size_t *)count;
}

static void question(const cdb *tree) {
    json_t *shown = settings_to_json(cdb_settings(tree, "mount"));
    require(shown);
    json_decref(shown);
    require(!name_check_word("service", cdb_service(tree, "mount@OSF")));
    require(!name_check_word("service", cdb_default_service(tree)));
    for (size_t i = 0; cdb_named_service(tree, i); i++)
        require(!name_check_word("service", cdb_named_service(tree, i)));
    bool may_publish = !refused(cdb_check_right(tree, LISTED_KEY, RIGHT_PUBLISH, "mount@OSF"));
    bool may_see = !refused(cdb_check_right(tree, LISTED_KEY, RIGHT_ANY, "mount@OSF"));
    bool may_register = !refused(cdb_check_register(tree, LISTED_KEY, "default"));
    require(may_see || !may_publish);
    require(!refused(cdb_check_key(tree, LISTED_KEY)) || !(may_see || may_register));
}

/* A tree loads exactly if no problem is told. */
static bool load(const char *folder) {
    size_t problems = 0;
    cdb *tree = NULL;
    bool loaded = !refused(cdb_load(folder, on_problem, &problems, &tree));
    require(loaded == !problems && loaded == (tree != NULL));
    if (loaded) question(tree);
    cdb_free(&tree);
    return loaded;
}

static void read_tree(const char *folder) {
    load(folder);
}

static void read_key(const char *path) {
    key_text public;
    key_pair pair;
    bool has_public = !refused(key_file_read_public(path, &public));
    require(!has_public || key_is_valid(public.text));
    if (!refused(key_file_read_pair(path, &pair)))
        require(has_public && !strcmp(public.text, pair.public.text));
}

/* What the importer makes must load. */
static void read_acs(const char *folder) {
    size_t problems = 0, remarks = 0;
import job = {.problems = {.on_problem = on_problem, .user = & problems }, .omitted = {.on_problem = on_problem, .user = & remarks }, .notes = {.on_problem = on_problem, .user = & remarks } };
    if (!refused(import_read(&job, folder))) {
        require(!problems && json_object_size(job.files) == 1);
        const char *name = json_object_iter_key(json_object_iter(job.files));
        const json_t *text = json_object_get(job.files, name);
        bool is_mapping = !strcmp(name, "services.yaml");
        scratch_write(is_mapping ? "s/services.yaml" : "c/channels/mount.yaml",
                      json_string_value(text), json_string_length(text));
        require(load(scratch_path(is_mapping ? "s" : "c")));
    }
    import_clear(&job);
}

/* Each file starts with its kind's letter, which alone is the path that is read. */
static const struct kind {
    const char *file;
    void (*read)(const char *path);
} kinds[] = {
    {"c/channels/mount.yaml", read_tree}, {"s/services.yaml", read_tree},
    {"a/access.yaml", read_tree},         {"k", read_key},
    {"e/mount/mount.xml", read_acs},      {"m/Channels.xml", read_acs},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (size_t i = 0; size && i < COUNT_OF(kinds); i++) {
        if (*data != (uint8_t)*kinds[i].file) continue;
        scratch_write(kinds[i].file, data + 1, size - 1);
        kinds[i].read(scratch_path((char[]){*kinds[i].file, '\0'}));
    }
    return 0;
}
