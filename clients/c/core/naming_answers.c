/* Merging the answers of several naming daemons into one. */
#include "clients/c/core/naming_answers.h"

#include <stdlib.h>

static Ncs__Registrations *list_in(const Ncs__Response *answer) {
    bool present =
        answer && !answer->status && answer->body_case == NCS__RESPONSE__BODY_REGISTRATIONS;
    return present ? answer->registrations : NULL;
}

bool naming_answer_satisfies(const Ncs__Response *answer) {
    const Ncs__Registrations *all = list_in(answer);
    return all ? all->n_services && !all->n_absent : !answer->status;
}

/* Orders two instances of a service, of which the later term wins. Without terms nothing tells
 * which is newer, so the client stays where it is until the daemons agree. */
static int compare_instances(const ncs_client *client, uint64_t term, ProtobufCBinaryData instance,
                             uint64_t other_term, ProtobufCBinaryData other) {
    if (term != other_term) return term > other_term ? 1 : -1;
    return connections_reach(&client->connections, instance) -
           connections_reach(&client->connections, other);
}

/* Locations */

/* Where the answer places the channel, whether or not that service is running. */
static const Ncs__Location *place_in(const Ncs__Response *answer) {
    if (!answer) return NULL;
    if (answer->body_case == NCS__RESPONSE__BODY_ABSENCE) return answer->absence;
    return answer->body_case == NCS__RESPONSE__BODY_LOCATION ? answer->location : NULL;
}

static bool locates_better(const ncs_client *client, const Ncs__Response *one,
                           const Ncs__Response *other) {
    if (one->status != other->status) return !one->status;
    const Ncs__Location *here = place_in(one), *there = place_in(other);
    int order = compare_instances(client, here->term, here->instance, there->term, there->instance);
    return order ? order > 0 : here->created > there->created;
}

/* Chooses the service that has had the channel longest. If none has it, all must name the same one,
 * or a client that hears only one of them could make a second copy. */
static ncs_status choose_location(const ncs_client *client, const char *channel,
                                  Ncs__Response *const *answers, size_t *chosen) {
    const Ncs__Location *home = NULL;
    for (size_t i = 0; i < client->naming.count; i++) {
        const Ncs__Location *each = place_in(answers[i]);
        if (!each ||
            (home && (!each->created || (home->created && home->created <= each->created))))
            continue;
        home = each;
        *chosen = i;
    }
    for (size_t i = 0; home && i < client->naming.count; i++) {
        const Ncs__Location *each = place_in(answers[i]);
        if (!each) continue;
        if (strcmp(each->service, home->service) == 0) {
            if (locates_better(client, answers[i], answers[*chosen])) *chosen = i;
        } else if (!home->created) {
            return fail(NCS_UNREACHABLE,
                        "the naming daemons disagree on channel \"%s\": %s gives it to service "
                        "\"%s\", and %s to \"%s\"; give them the same services.yaml",
                        channel, client->naming.items[*chosen].endpoint, home->service,
                        client->naming.items[i].endpoint, each->service);
        }
    }
    return NCS_OK;
}

/* Lists. Entries move from one unpacked message to another, which both use malloc. */

static Ncs__Registration **find_service(const Ncs__Registrations *all, const char *name) {
    for (size_t i = 0; i < all->n_services; i++)
        if (strcmp(all->services[i]->service, name) == 0) return &all->services[i];
    return NULL;
}

static void merge_services(const ncs_client *client, Ncs__Registrations *into,
                           Ncs__Registrations *from) {
    for (size_t i = from->n_services; i-- > 0;) {
        Ncs__Registration *each = from->services[i], **known = find_service(into, each->service);
        if (!known) {
            into->services[into->n_services++] = each;
            from->services[i] = from->services[--from->n_services];
        } else if (compare_instances(client, each->term, each->instance, (*known)->term,
                                     (*known)->instance) > 0) {
            from->services[i] = *known;
            *known = each;
        }
    }
}

static void merge_absent(Ncs__Registrations *into, Ncs__Registrations *from) {
    while (from->n_absent) into->absent[into->n_absent++] = from->absent[--from->n_absent];
    size_t kept = 0;
    for (size_t i = 0; i < into->n_absent; i++) {
        char *name = into->absent[i];
        bool wanted = !find_service(into, name);
        for (size_t j = 0; wanted && j < kept; j++) wanted = strcmp(into->absent[j], name) != 0;
        if (wanted)
            into->absent[kept++] = name;
        else
            free(name);
    }
    into->n_absent = kept;
}

static ncs_status merge_lists(const ncs_client *client, Ncs__Registrations *into,
                              Ncs__Registrations *from) {
    void *services =
        reallocarray(into->services, into->n_services + from->n_services + 1, sizeof(void *));
    if (services) into->services = services;
    void *absent = reallocarray(into->absent, into->n_absent + from->n_absent + 1, sizeof(void *));
    if (absent) into->absent = absent;
    if (!services || !absent) return fail_memory();
    merge_services(client, into, from);
    merge_absent(into, from);
    return NCS_OK;
}

ncs_status naming_answers_combine(const ncs_client *client, const char *channel,
                                  Ncs__Response **answers, Ncs__Response **combined) {
    size_t count = client->naming.count, chosen = 0;
    for (size_t i = 1; i < count; i++)
        if (answers[i] && (!answers[chosen] || (answers[chosen]->status && !answers[i]->status)))
            chosen = i;
    ncs_status status = channel ? choose_location(client, channel, answers, &chosen) : NCS_OK;
    *combined = answers[chosen];
    for (size_t i = 0; i < count; i++) {
        if (i == chosen) continue;
        if (!status && list_in(*combined) && list_in(answers[i]))
            status = merge_lists(client, list_in(*combined), list_in(answers[i]));
        response_free(answers[i]);
    }
    return status || !*combined ? status : response_status(*combined);
}
