/* Turning names and patterns into channels. Naming hears of a new channel a moment after its first
 * events may be accepted, so the services themselves are asked. */
#include "clients/c/history/channels.h"

#include <jansson.h>
#include <stdlib.h>

#include "cdb/channel_list.h"
#include "clients/c/core/admin_request.h"

static ncs_status add(buffer *found, const char *name, bool is_named) {
    history_channel added = {strdup(name), is_named};
    if (added.name) buffer_append(found, &added, sizeof added);
    if (added.name && !found->failed) return NCS_OK;
    free(added.name);
    return fail_memory();
}

static ncs_status add_page(const char *items, const char *text, buffer *found) {
    json_t *page = json_loads(text, 0, NULL), *row = NULL;
    ncs_status status = page ? NCS_OK : fail(NCS_PROTOCOL, "its list of channels is malformed");
    size_t index = 0;
    json_array_foreach (json_object_get(page, "channels"), index, row) {
        const char *name = json_string_value(json_object_get(row, "channel"));
        if (!status && name && channel_list_matches(items, name)) status = add(found, name, false);
    }
    json_decref(page);
    return status;
}

static ncs_status add_service(ncs_client *client, const Ncs__Registration *service,
                              const char *items, buffer *found) {
    Ncs__Location location = location_of_registration(service);
    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = NCS__ADMIN__ACTION__CHANNELS;
    Ncs__Response *last = NULL;
    ncs_status status = NCS_OK;
    do {
        Ncs__Response *answer = NULL;
        client_enter(client);
        call_deadline deadline = client_deadline(client, client->timeout_ms);
        status = admin_ask(client, &location, &admin, &deadline, &answer);
        client_leave(client);
        response_free(last);
        last = answer;
        if (status) break;
        admin.channel = answer->report->next_channel;
        admin.next_id = answer->report->next_id;
        status = add_page(items, answer->report->json, found);
    } while (!status && admin.next_id);
    response_free(last);
    return status;
}

static ncs_status add_matches(const history_query *query, const char *items,
                              const Ncs__Registrations *all, buffer *found) {
    buffer missing = {0}; /* a failure for each service that could not be asked */
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < all->n_services + all->n_absent && !status; i++) {
        bool is_absent = i >= all->n_services;
        size_t before = found->size;
        status = is_absent ? fail(NCS_UNREACHABLE, "it is not running")
                           : add_service(query->client, all->services[i], items, found);
        if (status != NCS_UNREACHABLE && status != NCS_TIMEOUT) continue;
        for (; found->size > before; found->size -= sizeof(history_channel))
            free(((history_channel *)(void *)(found->data + found->size))[-1].name);
        failure cause = failure_keep(
            fail(NCS_UNREACHABLE, "the channels of service \"%s\" are missing from the history: %s",
                 is_absent ? all->absent[i - all->n_services] : all->services[i]->service,
                 ncs_last_error()));
        buffer_append(&missing, &cause, sizeof cause);
        status = missing.failed ? fail_memory() : NCS_OK;
    }
    const failure *causes = (const failure *)(const void *)missing.data;
    for (size_t i = 0; i < missing.size / sizeof *causes && !status; i++) {
        status = failure_restore(&causes[i]);
        if (!found->size) break;
        history_query_tell(query, NCS_LOSS_GAP, 0, items);
        status = NCS_OK;
    }
    buffer_free(&missing);
    if (status || found->size) return status;
    return fail(NCS_NOT_FOUND, "no channel matches \"%s\"", items);
}

static ncs_status match_patterns(const history_query *query, const char *items, buffer *found) {
    ncs_client *client = query->client;
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_LIST);
    request.without_channels = true;
    Ncs__Response *listed = NULL;
    client_enter(client);
    call_deadline deadline = client_deadline(client, client->timeout_ms);
    ncs_status status = naming_ask(client, &request, &deadline, &listed);
    client_leave(client);
    status = response_expect(status, &listed, NCS__RESPONSE__BODY_REGISTRATIONS);
    if (!status) status = add_matches(query, items, listed->registrations, found);
    response_free(listed);
    return status;
}

static int compare_names(const void *one, const void *other) {
    return strcmp(((const history_channel *)one)->name, ((const history_channel *)other)->name);
}

static void sort_without_repeats(buffer *found) {
    history_channel *all = (history_channel *)(void *)found->data;
    size_t count = found->size / sizeof *all, kept = 0;
    if (count) qsort(all, count, sizeof *all, compare_names);
    for (size_t i = 0; i < count; i++) {
        if (kept && !compare_names(&all[kept - 1], &all[i])) {
            all[kept - 1].is_named |= all[i].is_named;
            free(all[i].name);
        } else {
            all[kept++] = all[i];
        }
    }
    found->size = kept * sizeof *all;
}

ncs_status history_find_channels(const history_query *query, const char *items, buffer *found) {
    ncs_status status = channel_list_check(items);
    bool has_patterns = false;
    channel_item item;
    for (const char *rest = items; !status && channel_list_next(&rest, &item);) {
        has_patterns |= item.is_pattern;
        if (!item.is_pattern) status = add(found, item.text, true);
    }
    if (!status && has_patterns) status = match_patterns(query, items, found);
    if (!status) sort_without_repeats(found);
    return status;
}
