/* Reloads the configuration, and tells what changed or why that was refused. */
#include "daemon/reload.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

enum { MAX_PROBLEMS = 100 };

typedef struct reload {
    process *host;
    reload_apply_fn *apply;
    void *user;
    json_t *changes, *problems; /* arrays of texts, or NULL if nobody has asked */
} reload;

static void add_text(const char *text, void *array) {
    char escaped[2 * ERROR_SIZE];
    text_escape(escaped, sizeof escaped, text);
    json_array_append_new(array, json_string(escaped));
}

static void add_problem(const char *text, void *array) {
    if (json_array_size(array) < MAX_PROBLEMS) add_text(text, array);
}

static ncs_status reload_tree(const reload *self) {
    process *host = self->host;
    cdb *tree = NULL;
    ncs_status status = cdb_load(host->options.cdb_folder, add_problem, self->problems, &tree);
    if (!status) status = access_check_tree(&host->access, tree, host->options.cdb_folder);
    if (!status) status = self->apply(self->user, tree);
    if (!status && self->changes) cdb_compare(host->tree, tree, add_text, self->changes);
    cdb_free(status ? &tree : &host->tree);
    if (!status) host->tree = tree;
    return status;
}

/* Puts the new keys and rights into the tree that is in use. */
static ncs_status reload_access(const reload *self) {
    process *host = self->host;
    cdb *other = NULL;
    ncs_status status = cdb_load_access(host->options.cdb_folder, &other);
    if (!status) status = access_check_tree(&host->access, other, host->options.cdb_folder);
    if (!status) {
        cdb_swap_access(host->tree, other);
        status = self->apply(self->user, host->tree);
        if (status) cdb_swap_access(host->tree, other);
    }
    if (!status) cdb_compare_access(other, host->tree, add_text, self->changes);
    cdb_free(&other);
    return status;
}

/* Returns NULL, or after a refusal what is in effect. */
static const char *run(const reload *self) {
    const logger *log = &self->host->log;
    failure refusal = failure_keep(reload_tree(self));
    self->host->reload_refused = refusal.status ? clock_utc() : 0;
    if (!refusal.status) {
        log_write(log, NCS_LOG_INFO, "reloaded the configuration");
        return NULL;
    }
    if (!json_array_size(self->problems)) add_problem(refusal.text, self->problems);
    /* A mistake in another file must not keep a revoked key valid. */
    bool has_key = key_pair_is_set(&self->host->key);
    if (has_key && !reload_access(self)) {
        const char *outcome =
            "access.yaml took effect, but the old channel settings and services stay";
        log_write(log, NCS_LOG_ERROR, "%s: %s", outcome, refusal.text);
        return outcome;
    }
    if (has_key)
        log_write(log, NCS_LOG_ERROR,
                  "access.yaml did not take effect, so no key or right was revoked: %s",
                  ncs_last_error());
    log_write(log, NCS_LOG_ERROR, "the old configuration stays: %s", refusal.text);
    return has_key ? "the old configuration stays, and no key or right was revoked"
                   : "the old configuration stays";
}

void reload_if_signalled(process *self, reload_apply_fn *apply, void *user) {
    if (!self->reloading) return;
    self->reloading = false;
    run(&(reload){.host = self, .apply = apply, .user = user});
}

static void run_and_answer(reload *self, peer *to, uint32_t id) {
    self->changes = json_array();
    self->problems = json_array();
    const char *error = run(self), *service = to->listener->options.service;
    json_t *result = json_pack("{ss? ss? so so}", "service", *service ? service : NULL, "error",
                               error, "changes", self->changes, "problems", self->problems);
    Ncs__Report report = NCS__REPORT__INIT;
    report.json = json_dumps(result, JSON_COMPACT);
    Ncs__Response response = response_with(id, 0, report.json ? NCS_OK : fail_memory());
    if (report.json) SET_RESPONSE(response, report, REPORT, &report);
    peer_respond(to, &response);
    free(report.json);
    json_decref(result);
}

static ncs_status welcome(peer *to, const Ncs__Request *request, const identity *instance) {
    /* With no name it means whichever daemon is at this endpoint. */
    ncs_status status =
        hello_check(request, *request->hello->service ? to->listener->options.service : "");
    if (status) return status;
    Ncs__Welcome greeting = NCS__WELCOME__INIT;
    greeting.version = PROTOCOL_VERSION;
    if (instance) greeting.instance = WIRE_IDENTITY(*instance);
    Ncs__Response response = response_with(request->id, 0, NCS_OK);
    SET_RESPONSE(response, welcome, WELCOME, &greeting);
    peer_respond(to, &response);
    return NCS_OK;
}

/* Such a connection never gets an owner. So a standby, which keeps no connections, serves it too,
 * and `apply` never runs in the midst of another request. */
bool reload_if_asked(process *self, const identity *instance, peer *from, const blob *frame,
                     reload_apply_fn *apply, void *user) {
    Ncs__Request *request = from->owner ? NULL : frame_to_request(frame);
    if (!request) return false;
    bool greets = request->body_case == NCS__REQUEST__BODY_HELLO && request->hello->reload;
    bool asks = request->body_case == NCS__REQUEST__BODY_RELOAD;
    ncs_status status = greets ? welcome(from, request, instance) : NCS_OK;
    if (asks && cdb_check_right(self->tree, from->key, RIGHT_ADMIN, "*"))
        status = fail(NCS_DENIED, "a reload needs Admin on every channel: %s", ncs_last_error());
    if (status)
        peer_dismiss(from, status);
    else if (asks)
        run_and_answer(&(reload){.host = self, .apply = apply, .user = user}, from, request->id);
    ncs__request__free_unpacked(request, NULL);
    return greets || asks;
}
