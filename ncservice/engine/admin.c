/* Operators' requests. */
#include "ncservice/engine/admin.h"

#include <stdlib.h>

#include "ncservice/engine/channel.h"
#include "ncservice/engine/connection.h"
#include "ncservice/engine/known_types.h"
#include "ncservice/engine/report.h"

static void send_report(const connection *client, uint32_t id, Ncs__Report *report) {
    Ncs__Response response = response_with(id, 0, NCS_OK);
    SET_RESPONSE(response, report, REPORT, report);
    connection_respond(client, &response);
}

/* Takes over `json`, which is NULL when memory ran out. */
static ncs_status send_json(const connection *client, uint32_t id, json_t *json) {
    Ncs__Report report = NCS__REPORT__INIT;
    report.json = json ? json_dumps(json, JSON_COMPACT) : NULL;
    json_decref(json);
    if (!report.json) return fail_memory();
    send_report(client, id, &report);
    free(report.json);
    return NCS_OK;
}

static ncs_status send_types(const connection *client, uint32_t id, const channel *subject) {
    size_t count = table_count(&subject->types);
    Ncs__Report report = NCS__REPORT__INIT;
    Ncs__Type *types = calloc(count + 1, sizeof *types);
    report.types = calloc(count + 1, sizeof(void *));
    ncs_status status = types && report.types ? NCS_OK : fail_memory();
    TABLE_EACH (each, &subject->types, const known_type, in_table) {
        if (status) break;
        type_to_wire(each->newest, &types[report.n_types]);
        report.types[report.n_types] = &types[report.n_types];
        report.n_types++;
    }
    if (!status) send_report(client, id, &report);
    free(report.types);
    free(types);
    return status;
}

/* Answers if it succeeds. */
static ncs_status act(const connection *client, uint32_t id, const Ncs__Admin *admin) {
    if (admin->action == NCS__ADMIN__ACTION__CHANNELS)
        return send_json(client, id, report_channels(client->engine));
    channel *subject = NULL;
    ncs_status status = channel_find(client->engine, admin->channel, &subject);
    if (status) return status;
    switch (admin->action) {
    case NCS__ADMIN__ACTION__INFO:
        return send_json(client, id, report_channel(subject));
    case NCS__ADMIN__ACTION__TYPES:
        return send_types(client, id, subject);
    case NCS__ADMIN__ACTION__DESTROY:
        channel_destroy(subject);
        break;
    default:
        return fail(NCS_UNSUPPORTED, "the service knows no such action");
    }
    Ncs__Report nothing = NCS__REPORT__INIT;
    send_report(client, id, &nothing);
    return NCS_OK;
}

void admin_serve(const connection *client, const Ncs__Request *request) {
    ncs_status status = act(client, request->id, request->admin);
    if (status) connection_answer(client, request, status);
}
