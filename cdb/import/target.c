/* Putting the imported files into a tree: all of them, or none.
 *
 * Each is first written beside its place under a hidden name, which the loader passes over. Then
 * all are renamed, and the files that they replace are kept until the whole tree has loaded. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cdb/cdb.h"
#include "cdb/import/import.h"

/* Each pointer that is set stands for something on disk that a failure must undo. */
typedef struct change {
    char *path;
    const char *text; /* borrowed; NULL if the file is already as wanted */
    bool replaces;
    mode_t mode; /* of the file that it replaces */
    char *draft;
    char *backup;
    bool placed;
} change;

typedef struct transaction {
    change *changes;
    size_t count;
    char folder[PATH_MAX]; /* the deepest one needed */
    bool made[PATH_MAX];   /* by the length of its path, whether a folder on the way is new */
} transaction;

static ncs_status fail_writing(const char *path) {
    return fail(NCS_SYSTEM, "cannot write %s: %s; nothing was changed", path, strerror(errno));
}

static bool holds_text(const char *path, const char *text) {
    FILE *file = fopen(path, "re");
    if (!file) return false;
    while (*text && fgetc(file) == *text) text++;
    bool same = !*text && fgetc(file) == EOF;
    fclose(file);
    return same;
}

/* Returns the outcome for the file. */
static const char *plan(import *job, change *item, bool overwrite) {
    struct stat facts;
    if (lstat(item->path, &facts)) return "created";
    if (stat(item->path, &facts) || !S_ISREG(facts.st_mode)) {
        problems_add(&job->problems, item->path, 0, "this is not a regular file; move it away");
    } else if (holds_text(item->path, item->text)) {
        item->text = NULL;
        return "unchanged";
    } else if (!overwrite) {
        problems_add(&job->problems, item->path, 0,
                     "it exists, with other content; --overwrite replaces it");
    }
    item->replaces = true;
    item->mode = facts.st_mode & ACCESSPERMS;
    return "replaced";
}

static ncs_status plan_all(import *job, const char *target, bool overwrite, transaction *work) {
    const char *name = NULL;
    const json_t *text = NULL;
    json_object_foreach (job->files, name, text) {
        char *path = NULL;
        if (asprintf(&path, "%s/%s", target, name) < 0) return fail_memory();
        change *item = &work->changes[work->count++];
        *item = (change){path, .text = json_string_value(text)};
        if (json_object_set_new(job->outcomes, name, json_string(plan(job, item, overwrite))))
            return fail_memory();
    }
    return problems_status(&job->problems);
}

static ncs_status make_folders(transaction *work) {
    for (size_t end = 1, length = strlen(work->folder); end <= length; end++) {
        if (end < length && work->folder[end] != '/') continue;
        work->folder[end] = '\0';
        work->made[end] = !mkdir(work->folder, ACCESSPERMS);
        if (!work->made[end] && errno != EEXIST) return fail_writing(work->folder);
        if (end < length) work->folder[end] = '/';
    }
    return NCS_OK;
}

static void remove_folders(transaction *work) {
    for (size_t end = strlen(work->folder); end > 0; end--) {
        work->folder[end] = '\0';
        if (work->made[end]) rmdir(work->folder);
    }
}

/* A name beside `path` for the caller to free, or NULL. */
static char *hidden_name(const char *path, const char *ending) {
    const char *name = strrchr(path, '/') + 1;
    char *hidden = NULL;
    int size = asprintf(&hidden, "%.*s.%s.%d.%s", (int)(name - path), path, name, getpid(), ending);
    return size < 0 ? NULL : hidden;
}

static ncs_status write_draft(change *item) {
    item->draft = hidden_name(item->path, "new");
    FILE *file = item->draft ? fopen(item->draft, "wxe") : NULL;
    if (!file) return fail_writing(item->path);
    bool written = fputs(item->text, file) >= 0 && !fflush(file);
    /* A power cut must not leave an empty file where a good one was. */
    if (written && item->replaces)
        written = !fchmod(fileno(file), item->mode) && !fsync(fileno(file));
    ncs_status status = written ? NCS_OK : fail_writing(item->path);
    return fclose(file) && !status ? fail_writing(item->path) : status;
}

static ncs_status place(change *item) {
    if (item->replaces) {
        char *backup = hidden_name(item->path, "old");
        if (!backup || rename(item->path, backup)) {
            ncs_status status = fail_writing(item->path);
            free(backup);
            return status;
        }
        item->backup = backup;
    }
    item->placed = !rename(item->draft, item->path);
    return item->placed ? NCS_OK : fail_writing(item->path);
}

static void on_problem(const char *message, void *user) {
    problem_list *problems = user;
    problems->count++;
    if (problems->on_problem) problems->on_problem(message, problems->user);
}

static ncs_status apply(import *job, const char *target, transaction *work) {
    ncs_status status = make_folders(work);
    for (size_t i = 0; i < work->count && !status; i++) {
        if (work->changes[i].text) status = write_draft(&work->changes[i]);
    }
    for (size_t i = 0; i < work->count && !status; i++) {
        if (work->changes[i].text) status = place(&work->changes[i]);
    }
    cdb *tree = NULL;
    if (!status) status = cdb_load(target, on_problem, &job->problems, &tree);
    cdb_free(&tree);
    return status;
}

static void settle(import *job, change *item, bool keep) {
    if (item->draft && !item->placed) unlink(item->draft);
    if (item->placed && !keep) unlink(item->path);
    if (item->backup && keep) unlink(item->backup);
    if (item->backup && !keep && rename(item->backup, item->path))
        problems_add(&job->problems, item->path, 0, "cannot put it back from %s: %s", item->backup,
                     strerror(errno));
    free(item->path);
    free(item->draft);
    free(item->backup);
}

ncs_status import_write(import *job, const char *target, bool overwrite) {
    transaction work = {.changes = calloc(json_object_size(job->files), sizeof(change))};
    if (!work.changes) return fail_memory();
    snprintf(work.folder, sizeof work.folder, "%s%s", target,
             json_object_size(job->channels) ? "/channels" : "");

    /* Ctrl-C and the like wait until the tree is whole, one way or the other. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    ncs_status status = plan_all(job, target, overwrite, &work);
    if (!status) status = apply(job, target, &work);
    for (size_t i = 0; i < work.count; i++) settle(job, &work.changes[i], !status);
    if (status) remove_folders(&work);
    sigprocmask(SIG_SETMASK, &before, NULL);

    if (status) json_object_clear(job->outcomes);
    free(work.changes);
    return status;
}
