/* Makes a key pair and its files with zcert, which starts no thread and touches no signal. */
#include "transport/czmq/keygen.h"

#include <czmq.h>
#include <sys/mman.h>

#include "base/status.h"

typedef int save_fn(zcert_t *pair, const char *path);

/* zcert overwrites files, and does not notice a write that fails. So it saves into memory, and the
 * text is copied from there. False with errno set. */
static bool save_to(int descriptor, zcert_t *pair, save_fn *save) {
    int memory = memfd_create("key", MFD_CLOEXEC);
    if (memory < 0) return false;
    char path[32], text[1024];
    snprintf(path, sizeof path, "/proc/self/fd/%d", memory);
    ssize_t size = save(pair, path) == 0 ? read(memory, text, sizeof text) : -1;
    bool saved =
        size > 0 && dprintf(descriptor, "%.*s", (int)size, text) == size && fsync(descriptor) == 0;
    explicit_bzero(text, sizeof text);
    close(memory);
    return saved;
}

static ncs_status write_file(const char *path, mode_t mode, zcert_t *pair, save_fn *save) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor < 0 && errno == EEXIST)
        return fail(NCS_CONFLICT, "%s exists already; choose another name, or remove it", path);
    ncs_status status = descriptor >= 0 && save_to(descriptor, pair, save)
                            ? NCS_OK
                            : fail(NCS_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    if (descriptor < 0) return status;
    close(descriptor);
    if (status) unlink(path);
    return status;
}

ncs_status key_files_create(const char *public_path, const char *secret_path, key_text *public) {
    /* Without CURVE, zcert would make a key of zeros. */
    zcert_t *pair = zsys_has_curve() ? zcert_new() : NULL;
    if (!pair) return fail(NCS_UNSUPPORTED, "cannot make a key: libzmq was built without CURVE");
    *public = key_from(zcert_public_txt(pair));
    ncs_status status = write_file(secret_path, 0600, pair, zcert_save_secret);
    if (!status) {
        status = write_file(public_path, 0644, pair, zcert_save_public);
        if (status) unlink(secret_path);
    }
    zcert_destroy(&pair);
    return status;
}
