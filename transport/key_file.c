/* Reading key files. No error message here shows a file's content, which may be secret. */
#include "transport/key_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/status.h"
#include "transport/zmq/curve.h"

enum { MAX_FILE_SIZE = 16 * 1024 };

#define BLANKS " \t"

/* Returns what is wrong, or NULL. */
static const char *read_descriptor(int descriptor, char text[MAX_FILE_SIZE + 1]) {
    struct stat facts;
    if (fstat(descriptor, &facts)) return strerror(errno);
    if (!S_ISREG(facts.st_mode)) return "it is not a regular file";
    if (facts.st_size > MAX_FILE_SIZE) return "it is larger than the limit of 16 KiB";
    ssize_t size = read(descriptor, text, MAX_FILE_SIZE);
    if (size < 0) return strerror(errno);
    /* Only ASCII matters in a key file. Dropping the other bytes makes UTF-16 readable too, and
     * removes byte-order marks. */
    char *out = text;
    for (const char *in = text; in < text + size; in++) {
        if (*in && !(*in & 0x80)) *out++ = *in;
    }
    *out = '\0';
    return NULL;
}

static ncs_status read_text(const char *path, char text[MAX_FILE_SIZE + 1]) {
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0 && errno == ENOENT && key_is_valid(path) && !strstr(path, KEY_ENDING))
        return fail(NCS_INVALID, "a key was given where the path of a key file belongs");
    const char *wrong = descriptor < 0 ? strerror(errno) : read_descriptor(descriptor, text);
    if (descriptor >= 0) close(descriptor);
    return wrong ? fail(NCS_INVALID, "cannot read the key file %s: %s", path, wrong) : NCS_OK;
}

/* Takes the key from a line that reads: name = "key". Returns what is wrong, or NULL. */
static const char *read_line(char *line, const char *name, key_text *key) {
    line += strspn(line, BLANKS);
    if (strncasecmp(line, name, strlen(name)) != 0) return NULL;
    line += strlen(name);
    line += strspn(line, BLANKS);
    if (*line++ != '=') return NULL;
    if (*key->text) return "is given twice";
    line += strspn(line, BLANKS "\"'");
    line[strcspn(line, BLANKS "\"'\r")] = '\0';
    *key = key_from(line);
    return *key->text ? NULL : "is not 40 characters of Z85; copy the file afresh";
}

static ncs_status parse(const char *path, char *text, key_pair *pair) {
    const char *ends = strchr(text, '\n') ? "\n" : "\r";
    size_t number = 1;
    for (char *line; (line = strsep(&text, ends)); number++) {
        const char *wrong = read_line(line, "public-key", &pair->public);
        if (wrong) return fail(NCS_INVALID, "%s:%zu: the public key %s", path, number, wrong);
        wrong = read_line(line, "secret-key", &pair->secret);
        if (wrong) return fail(NCS_INVALID, "%s:%zu: the secret key %s", path, number, wrong);
    }
    if (*pair->public.text) return NCS_OK;
    return fail(NCS_INVALID, "%s holds no public-key; \"ncs keygen\" makes key files", path);
}

static ncs_status read_file(const char *path, key_pair *pair) {
    char text[MAX_FILE_SIZE + 1] = "";
    *pair = (key_pair){0};
    ncs_status status = read_text(path, text);
    if (!status) status = parse(path, text, pair);
    explicit_bzero(text, sizeof text);
    return status;
}

ncs_status key_file_read_pair(const char *path, key_pair *pair) {
    ncs_status status = read_file(path, pair);
    if (status) return status;
    if (!key_pair_is_set(pair))
        return fail(NCS_INVALID,
                    "%s holds only a public key; a program's own key is the file that ends "
                    "in " SECRET_KEY_ENDING,
                    path);
    key_text derived = {{0}};
    if (!curve_derive_public(&pair->secret, &derived))
        return fail(NCS_UNSUPPORTED, "cannot use %s: libzmq was built without CURVE", path);
    if (strcmp(derived.text, pair->public.text) == 0) return NCS_OK;
    return fail(NCS_INVALID, "%s is damaged: its public key does not belong to its secret key",
                path);
}

ncs_status key_file_read_public(const char *path, key_text *key) {
    key_pair pair;
    ncs_status status = read_file(path, &pair);
    *key = pair.public;
    explicit_bzero(&pair, sizeof pair);
    return status;
}

ncs_status key_files_read(const char *own_path, const char *naming_path, key_pair *own,
                          key_text *naming) {
    bool has_own = own_path && *own_path, has_naming = naming_path && *naming_path;
    if (!has_own && !has_naming) return NCS_OK;
    if (!has_naming)
        return fail(NCS_INVALID, "there is a key but no server key; name the naming daemon's "
                                 "public key file with --server-key or NCS_SERVER_KEY");
    if (!has_own)
        return fail(NCS_INVALID, "there is a server key but no key; name this program's secret "
                                 "key file with --key or NCS_KEY");
    ncs_status status = key_file_read_pair(own_path, own);
    return status ? status : key_file_read_public(naming_path, naming);
}
