/* Lists the folders of a configuration tree, and tells settings from the other files there. */
#include "cdb/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Deep enough for the MACI/Channels/NAME/NAME.xml of an ACS tree that was given by mistake. */
enum { SEARCH_DEPTH = 4 };

static bool matches_any(const char *name, const char *const *patterns) {
    for (; *patterns; patterns++) {
        if (!fnmatch(*patterns, name, FNM_CASEFOLD)) return true;
    }
    return false;
}

static bool is_yaml(const char *name) {
    static const char *const patterns[] = {"*.yaml", "*.yml", NULL};
    return matches_any(name, patterns);
}

static int is_wanted(const struct dirent *item) {
    /* Emacs's locks and macOS's resource forks keep the ending of the file that they belong to. */
    static const char *const companions[] = {".#*", "._*", NULL};
    static const char *const clutter[] = {
        ".*",       "*~",      "#*#",    "*.sw[a-p]", "*.bak",     "*.old",       "*.orig",
        "*.rej",    "*.tmp",   "*.rpm*", "*.dpkg-*",  "Thumbs.db", "desktop.ini", "*:Zone.*",
        "LICENSE*", "README*", "*.md",   "*.rst",     NULL};
    if (is_yaml(item->d_name)) return !matches_any(item->d_name, companions);
    return !matches_any(item->d_name, clutter);
}

/* alphasort would follow the locale. */
static int by_name(const struct dirent **one, const struct dirent **other) {
    return strcmp((*one)->d_name, (*other)->d_name);
}

static bool visit_name(const char *folder, const char *name, folder_visit_fn *visit, void *user) {
    char *path = NULL;
    size_t length = strlen(folder);
    if (asprintf(&path, "%s%s%s", folder, folder[length - 1] == '/' ? "" : "/", name) < 0)
        return false;
    struct stat facts;
    folder_item item = {path, name, NULL, !stat(path, &facts) && S_ISDIR(facts.st_mode)};
    char stem[NAME_MAX + 1];
    if (is_yaml(name)) {
        snprintf(stem, sizeof stem, "%.*s", (int)(strrchr(name, '.') - name), name);
        item.stem = stem;
    }
    visit(&item, user);
    free(path);
    return true;
}

void folder_walk(const char *path, problem_list *problems, folder_visit_fn *visit, void *user) {
    struct dirent **items = NULL;
    int count = scandir(path, &items, is_wanted, by_name);
    if (count < 0 && errno == ENOMEM)
        problems->out_of_memory = true;
    else if (count < 0)
        problems_add(problems, path, 0, "cannot read the configuration folder: %s",
                     strerror(errno));
    for (int i = 0; i < count; i++) {
        if (!visit_name(path, items[i]->d_name, visit, user)) problems->out_of_memory = true;
        free(items[i]);
    }
    free(items);
}

typedef struct search {
    problem_list
        quiet; /* a folder that cannot be read, such as lost+found, is no fault of the tree */
    int depth;
    bool found;
} search;

static void search_item(const folder_item *item, void *user) {
    search *state = user;
    if (state->found || *item->name == '.') return;
    if (!item->is_folder) {
        state->found = item->stem || !fnmatch("*.xml", item->name, FNM_CASEFOLD);
    } else if (state->depth < SEARCH_DEPTH) {
        state->depth++;
        folder_walk(item->path, &state->quiet, search_item, state);
        state->depth--;
    }
}

bool folder_item_holds_settings(const folder_item *item, problem_list *problems) {
    static const char *const formats[] = {"*.y[am][aml]*", "*.yl*",  "*.json", "*.xml", "*.toml",
                                          "*.ini",         "*.conf", "*.cfg",  NULL};
    if (!item->is_folder) return matches_any(item->name, formats);
    search state = {0};
    search_item(item, &state);
    if (state.quiet.out_of_memory) problems->out_of_memory = true;
    return state.found;
}
