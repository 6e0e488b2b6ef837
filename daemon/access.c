/* A daemon's authentication: checks a connecting client's key against access.yaml, or else its
 * user, logs refusals, and refuses to listen beyond loopback without a key or --insecure. */
#include "daemon/access.h"

#include "base/clock.h"
#include "base/host.h"
#include "base/macros.h"

/* Anyone who can reach the port can be refused, so refusals must not fill the log. */
#define LOG_PERIOD (60 * SECOND)
enum { LINES_PER_PERIOD = 10 };

/* `address` is NULL if it is not known. */
static void log_refusal(access_policy *self, const char *address, const char *cause) {
    int64_t now = clock_steady();
    if (now >= self->period_end) {
        self->period_end = now + LOG_PERIOD;
        self->refusals = 0;
    }
    if (++self->refusals > LINES_PER_PERIOD) return;
    log_write(self->log, NCS_LOG_WARNING, "refused a client%s%s: %s%s", address ? " at " : "",
              address ? address : "", cause,
              self->refusals == LINES_PER_PERIOD ? " (no more are logged this minute)" : "");
}

static bool admits(admission *base, const credentials *client) {
    access_policy *self = OWNER_OF(base, access_policy, admission);
    if (!cdb_check_key(*self->tree, client->key)) return true;
    log_refusal(self, client->address, ncs_last_error());
    return false;
}

static void refused(admission *base, const char *cause) {
    log_refusal(OWNER_OF(base, access_policy, admission), NULL, cause);
}

static ncs_status check_user(admission *base, const peer_account *client) {
    access_policy *self = OWNER_OF(base, access_policy, admission);
    if (allowed_users_has_id(self->allowed, client->user)) return NCS_OK;
    failure outcome = failure_keep(
        client->user == UNKNOWN_USER
            ? allowed_users_refuse_unknown(client->cause)
            : user_lookups_check(&self->lookups, self->allowed, client->user, client->since));
    if (!outcome.status || outcome.status == NCS_BUSY) return outcome.status;
    log_refusal(self, NULL, outcome.text);
    return failure_restore(&outcome);
}

access_policy access_policy_for(const logger *log, cdb *const *tree, bool has_key, bool insecure,
                                const allowed_users *allowed) {
    bool checks_users = !has_key && !insecure;
    if (has_key && (allowed->users.count || allowed->groups.count))
        log_write(log, NCS_LOG_WARNING,
                  "--allow-user and --allow-group have no effect: with a key, access.yaml decides");
    if (checks_users && allowed_users_check_names(allowed))
        log_write(log, NCS_LOG_WARNING, "%s", ncs_last_error());
    return (access_policy){.admission = {admits, refused, checks_users ? check_user : NULL},
                           .allowed = allowed,
                           .log = log,
                           .tree = tree,
                           .has_key = has_key,
                           .insecure = insecure};
}

void access_policy_clear(access_policy *self) {
    user_lookups_clear(&self->lookups);
}

/* A key with no access.yaml would let nobody in, and the reverse would let everybody in. */
ncs_status access_check_tree(const access_policy *self, const cdb *tree, const char *folder) {
    if (self->has_key && !cdb_has_access(tree))
        return fail(NCS_INVALID,
                    "with a key, only the keys in access.yaml are let in, and there is "
                    "no such file; write it in the tree that --cdb names");
    if (!self->has_key && cdb_has_access(tree) && !self->insecure)
        return fail(NCS_INVALID,
                    "the access.yaml in %s cannot be enforced without a key; start with --key, or "
                    "with --insecure to ignore it",
                    folder);
    return NCS_OK;
}

ncs_status access_check_endpoint(const access_policy *self, const char *endpoint) {
    if (self->has_key || endpoint_is_loopback(endpoint)) return NCS_OK;
    if (!self->insecure)
        return fail(NCS_INVALID,
                    "%s is open to other hosts, and without a key anyone there could read, publish "
                    "and destroy; give --key (see \"ncs keygen\"), or --insecure to accept that",
                    endpoint);
    log_write(self->log, NCS_LOG_WARNING, "there is no key, so anyone who reaches %s is let in",
              endpoint);
    return NCS_OK;
}
