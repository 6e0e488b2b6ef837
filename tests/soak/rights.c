/* Makes the soak's keys, and grants their rights. */
#include "tests/soak/rights.h"

#include "tests/system/keys.h"

#include <stdlib.h>

#define USING "Publish: \"*\", Subscribe: \"*\", Respond: \"*\""
#define OPERATING (USING ", Admin: \"*\"")

static site *keyed; /* NULL without keys */

void rights_create(site *s, bool with_keys) {
    if (!with_keys) return;
    keyed = s;
    rights_write(false);
    setenv("NCS_SERVER_KEY", key_public_file(s, "naming"), 1);
    setenv("NCS_KEY", key_secret_file(s, OPERATOR_KEY), 1);
}

bool rights_in_use(void) {
    return keyed != NULL;
}

void rights_write(bool guest_invited) {
    if (!keyed) return;
    enum { OTHERS = 3 };
    const char *grants[2 * (OTHERS + PEERS) + 1] = {
        "service",    "Register: \"*\"",
        OPERATOR_KEY, OPERATING,
        GUEST_KEY,    guest_invited ? "Publish: \"*_guests\"" : "Read: \"*_guests\""};
    for (size_t i = 0; i < PEERS; i++) {
        grants[2 * (OTHERS + i)] = peers[i].process.name;
        grants[2 * (OTHERS + i) + 1] = i == OPERATING_PEER ? OPERATING : USING;
    }
    keys_grant(keyed, grants);
}

const char *rights_key_setting(const char *name) {
    return keyed ? site_format(keyed, "NCS_KEY=%s", key_secret_file(keyed, name)) : NULL;
}

ncs_status rights_try_client(const char *naming, const char *key, ncs_client **client) {
    ncs_client_options patient = {sizeof patient, .timeout_ms = SOAK_PATIENCE_MS,
                                  .wait_ms = SOAK_PATIENCE_MS, .log_level = NCS_LOG_ERROR,
                                  .key = keyed ? key_secret_file(keyed, key) : NULL};
    return ncs_client_open(naming, &patient, client);
}

ncs_client *rights_open_client(const char *naming, const char *key) {
    ncs_client *client = NULL;
    assert_ok(rights_try_client(naming, key, &client));
    return client;
}
