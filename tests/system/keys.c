/* A site whose daemons use keys. */
#include "tests/system/keys.h"

#include <unistd.h>

#include "tests/system/cli.h"
#include "tests/system/text_file.h"

const char *key_public_file(site *s, const char *name) {
    const char *path = site_format(s, "%s/%s.key", s->folder, name);
    if (access(path, F_OK) != 0) run_ncs(s, 0, "keygen", site_format(s, "%s/%s", s->folder, name));
    return path;
}

const char *key_secret_file(site *s, const char *name) {
    return site_format(s, "%s_secret", key_public_file(s, name));
}

const char *key_public(site *s, const char *name) {
    const char *quote = strchr(text_file_read(s, key_public_file(s, name), NULL), '"');
    require(quote);
    return site_format(s, "%.40s", quote + 1);
}

static const char *entry(site *s, const char *name, const char *rights) {
    if (strcmp(rights, NOT_LISTED) == 0) return "";
    return site_format(s, "  %s: {PublicKey: \"%s\", %s}\n", name, key_public(s, name), rights);
}

void keys_grant(site *s, const char *const *grants) {
    const char *entries = "", *service = "Register: default";
    for (; *grants; grants += 2) {
        if (strcmp(grants[0], "service") == 0)
            service = grants[1];
        else
            entries = site_format(s, "%s%s", entries, entry(s, grants[0], grants[1]));
    }
    site_write(s, "cdb/access.yaml",
               site_format(s, "Keys:\n%s%s", entries, entry(s, "service", service)));
}

void keys_start_naming(site *s) {
    site_start_naming(s, ARGS("--key", key_secret_file(s, "naming")));
}

void keys_start_site(site *s) {
    keys_start_naming(s);
    site_start_service(s, ARGS(KEY_FLAGS(s, "service")));
}

void keys_reload(process *daemon) {
    size_t before = count_text(process_err(daemon), "reloaded the configuration");
    process_signal(daemon, SIGHUP);
    WAIT_UNTIL(count_text(process_err(daemon), "reloaded the configuration") > before);
}

ncs_client_options keys_client_options(site *s, const char *name, recorder *r) {
    ncs_client_options options = recorder_client_options(r ? r : recorder_new(s));
    options.key = key_secret_file(s, name);
    options.server_key = key_public_file(s, "naming");
    return options;
}

ncs_client *keys_client(site *s, const char *name, recorder *r) {
    ncs_client_options options = keys_client_options(s, name, r);
    return site_client(s, &options);
}
