/* ncs idl import: turns IDL files into .proto files. A back end of omniidl is written in Python, so
 * this unpacks the package idl_import into a temporary folder and hands over to it. */
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/embedded_file.h"
#include "base/macros.h"
#include "clients/cli/commands/commands.h"

/* The Python package idl_import. */
extern const embedded_file idl_files[];

/* Its first argument is the temporary folder. */
static const char launcher[] = "import atexit, shutil, sys\n"
                               "atexit.register(shutil.rmtree, sys.argv[1])\n"
                               "sys.path.insert(0, sys.argv[1])\n"
                               "if sys.version_info < (3, 9):\n"
                               "    sys.exit('ncs idl import: python3 must be 3.9 or later')\n"
                               "from idl_import.main import main\n"
                               "sys.exit(main(sys.argv[1], sys.argv[2:]))\n";

/* Makes a folder, or with `file` a file, in the package. */
static ncs_status unpack(const char *folder, const embedded_file *file) {
    char *path = NULL;
    if (asprintf(&path, "%s/idl_import/%s", folder, file ? file->name : "") < 0)
        return fail_memory();
    FILE *out = file ? fopen(path, "wbe") : NULL;
    bool done = file ? out && fwrite(file->bytes, 1, file->size, out) == file->size
                     : mkdir(path, S_IRWXU) == 0;
    if (out && fclose(out) != 0) done = false;
    ncs_status status =
        done ? NCS_OK : fail(NCS_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    free(path);
    return status;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

/* Returns only if it fails. Each value follows a letter that says what it is. */
static ncs_status hand_over(const char *folder, const char *output, const flag_list *includes,
                            const flag_list *macros, const operands *files) {
    const char *const fixed[] = {"python3", "-I", "-B", "-c", launcher, folder, "o", output};
    size_t count = COUNT_OF(fixed), values = includes->count + macros->count + files->count;
    const char **words = calloc(count + 2 * values + 1, sizeof *words);
    if (!words) return fail_memory();
    memcpy(words, fixed, sizeof fixed);
    for (size_t i = 0; i < includes->count; i++) {
        words[count++] = "I";
        words[count++] = includes->items[i];
    }
    for (size_t i = 0; i < macros->count; i++) {
        words[count++] = "D";
        words[count++] = macros->items[i];
    }
    for (size_t i = 0; i < files->count; i++) {
        words[count++] = "f";
        words[count++] = files->items[i];
    }
    execvp(fixed[0], (char *const *)words);
    ncs_status status = fail(NCS_SYSTEM,
                             "cannot run python3: %s; install omniidl, which brings it (on Debian "
                             "the packages omniidl and omniorb-idl, on RHEL omniORB-devel)",
                             strerror(errno));
    free(words);
    return status;
}

int command_idl_import(int argc, char **argv) {
    const char *output = NULL;
    flag_list includes = {0}, macros = {0};
    const flag flags[] = {
        {"output", FLAG_STRING, &output, "DIR", "the folder for the .proto files", .letter = 'o'},
        {"include", FLAG_LIST, &includes, "DIR", "a folder to search for includes", .letter = 'I'},
        {"define", FLAG_LIST, &macros, "NAME[=VALUE]", "a macro to define", .letter = 'D'},
        {0},
    };
    const usage syntax = {
        "ncs idl import",
        .operands = "FILE...",
        .about = "Writes .proto files for the structs, enums, unions and typedefs of IDL files,\n"
                 "and for what they need from includes. It lists what has no exact equivalent.\n"
                 "Run again with the same folder, it keeps the fields' numbers. It needs omniidl.",
        .example = "ncs idl import idl/*.idl -I \"$ACSROOT/idl\" -o proto",
        .flags = flags,
    };
    operands files;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &files, &exit_status)) return exit_status;
    if (!output || !*output) {
        error_set("give the folder for the .proto files with -o DIR");
        return flags_complain(syntax.program);
    }

    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = P_tmpdir;
    char *folder = NULL;
    if (asprintf(&folder, "%s/ncs-idl-XXXXXX", parent) < 0) return command_result(fail_memory());
    bool made = mkdtemp(folder) != NULL;
    ncs_status status =
        made ? unpack(folder, NULL)
             : fail(NCS_SYSTEM, "cannot make a folder in %s: %s", parent, strerror(errno));
    for (const embedded_file *file = idl_files; file->name && !status; file++)
        status = unpack(folder, file);
    if (!status) status = hand_over(folder, output, &includes, &macros, &files);
    if (made) nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    free(folder);
    return command_result(status);
}
