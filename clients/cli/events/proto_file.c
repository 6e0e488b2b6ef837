/* Schemas from a user's .proto file or descriptor set. */
#include "clients/cli/events/proto_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/units.h"

#define MAX_SET_SIZE (64 * MIB)

/* PyPI's grpcio-tools installs its protoc under this name. */
#define PYPI_PROTOC "python-grpc-tools-protoc"

enum { MAX_COMMAND_WORDS = 8 };

/* protoc's arguments, each allocated. */
typedef struct invocation {
    char *words[FLAG_MAX_REPEATS + MAX_COMMAND_WORDS + 8];
    size_t count;
} invocation;

static ncs_status read_all(int descriptor, const char *path, buffer *set) {
    while (set->size <= MAX_SET_SIZE) {
        char chunk[16 * KIB];
        ssize_t count = read(descriptor, chunk, sizeof chunk);
        if (count == 0) return set->failed ? fail_memory() : NCS_OK;
        if (count > 0)
            buffer_append(set, chunk, (size_t)count);
        else if (errno != EINTR)
            return fail(NCS_INVALID, "cannot read %s: %s", path, strerror(errno));
        if (set->failed) return fail_memory();
    }
    return fail(NCS_TOO_LARGE, "%s describes more than %s", path, format_size(MAX_SET_SIZE).text);
}

static ncs_status read_set(const char *path, buffer *set) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return fail(NCS_INVALID, "cannot read %s: %s", path, strerror(errno));
    ncs_status status = read_all(descriptor, path, set);
    close(descriptor);
    return status;
}

static ncs_status add_word(invocation *call, const char *head, const char *tail) {
    char *word = NULL;
    if (asprintf(&word, "%s%s", head, tail) < 0) return fail_memory();
    call->words[call->count++] = word;
    return NCS_OK;
}

/* protoc matches a file to its folder by comparing text, so all paths are given in one form. */
static ncs_status add_folder(invocation *call, const char *folder, char resolved[PATH_MAX]) {
    if (!realpath(folder, resolved))
        return fail(NCS_INVALID, "cannot search %s: %s", folder, strerror(errno));
    return add_word(call, "--proto_path=", resolved);
}

/* As protoc does, takes a path that leads nowhere to be relative to one of the import folders. */
static ncs_status locate(const char *path, const flag_list *folders, char found[PATH_MAX]) {
    snprintf(found, PATH_MAX, "%s", path);
    if (access(path, R_OK) == 0) return NCS_OK;
    int cause = errno;
    for (size_t i = 0; i < folders->count; i++) {
        snprintf(found, PATH_MAX, "%s/%s", folders->items[i], path);
        if (access(found, R_OK) == 0) return NCS_OK;
    }
    return fail(NCS_INVALID, "cannot read %s: %s", path, strerror(cause));
}

/* NULL unless the user has named a protoc. */
static const char *named_protoc(void) {
    const char *command = getenv("NCS_PROTOC");
    return command && command[strspn(command, " ")] ? command : NULL;
}

/* NCS_PROTOC is a program's path, which may have spaces in it, or else a command's words. */
static ncs_status add_command(invocation *call) {
    const char *command = named_protoc();
    if (!command || access(command, F_OK) == 0)
        return add_word(call, command ? command : "protoc", "");
    char *words = strdup(command), *rest = NULL;
    if (!words) return fail_memory();
    ncs_status status = NCS_OK;
    for (char *word = strtok_r(words, " ", &rest); word && !status;
         word = strtok_r(NULL, " ", &rest))
        status = call->count < MAX_COMMAND_WORDS
                     ? add_word(call, word, "")
                     : fail(NCS_INVALID, "NCS_PROTOC has more than %d words", MAX_COMMAND_WORDS);
    free(words);
    return status;
}

static ncs_status build_call(invocation *call, const char *path, const flag_list *folders) {
    /* protoc 3.12 to 3.14 need the last of these for `optional`, and later ones ignore it. */
    static const char *const fixed[] = {"--include_imports", "--include_source_info",
                                        "--descriptor_set_out=/dev/stdout",
                                        "--experimental_allow_proto3_optional"};
    char file[PATH_MAX], home[PATH_MAX], other[PATH_MAX];
    ncs_status status = locate(path, folders, file);
    if (!status) status = add_command(call);
    for (size_t i = 0; i < COUNT_OF(fixed) && !status; i++) status = add_word(call, fixed[i], "");
    for (size_t i = 0; i < folders->count && !status; i++)
        status = add_folder(call, folders->items[i], other);
    if (!status) status = add_folder(call, dirname(file), home);
    if (!status) status = add_folder(call, ".", other);
    if (status) return status;
    const char *slash = strrchr(path, '/');
    snprintf(file, sizeof file, "/%s", slash ? slash + 1 : path);
    return add_word(call, home, file);
}

/* Returns 0 or an errno value. */
static int spawn_into(const invocation *call, int output, pid_t *child) {
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error) return error;
    error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error) error = posix_spawnp(child, call->words[0], &actions, NULL, call->words, environ);
    if (error == ENOENT && !named_protoc())
        error = posix_spawnp(child, PYPI_PROTOC, &actions, NULL, call->words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static ncs_status run_protoc(const invocation *call, const char *path, buffer *set) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(NCS_SYSTEM, "cannot run protoc: %s", strerror(errno));
    signal(SIGCHLD, SIG_DFL); /* if our parent ignored it, waitpid would learn nothing */
    pid_t child = 0;
    int error = spawn_into(call, ends[1], &child);
    close(ends[1]);
    ncs_status status = error ? NCS_SYSTEM : read_all(ends[0], path, set);
    close(ends[0]);
    if (error && named_protoc())
        return fail(NCS_SYSTEM, "cannot run %s, which NCS_PROTOC names, to compile %s: %s",
                    call->words[0], path, strerror(error));
    if (error)
        return fail(NCS_SYSTEM,
                    "cannot run protoc to compile %s: %s; install it (the package "
                    "protobuf-compiler), or give --proto a descriptor set",
                    path, strerror(error));
    int outcome = 0;
    if (waitpid(child, &outcome, 0) < 0)
        return fail(NCS_SYSTEM, "cannot wait for protoc: %s", strerror(errno));
    if (status || outcome == 0) return status;
    return fail(NCS_INVALID, "protoc cannot compile %s; if an import is missing, add -I FOLDER%s",
                path,
                named_protoc() ? ""
                               : "; if it is too old for an edition, pip install grpcio-tools and "
                                 "set NCS_PROTOC=" PYPI_PROTOC);
}

static ncs_status compile(const char *path, const flag_list *folders, buffer *set) {
    invocation call = {0};
    ncs_status status = build_call(&call, path, folders);
    if (!status) status = run_protoc(&call, path, set);
    for (size_t i = 0; i < call.count; i++) free(call.words[i]);
    return status;
}

ncs_status proto_file_read(const char *path, const flag_list *folders, buffer *set) {
    const char *extension = strrchr(path, '.');
    bool source = extension && !strcasecmp(extension, ".proto");
    return source ? compile(path, folders, set) : read_set(path, set);
}
