/* Answers a local client's naming requests from the in-process engine, in place of ncnaming. */
#include "clients/c/core/local_naming.h"

#include <stdlib.h>

#include "base/name.h"

static blob *plain_answer(uint32_t id, ncs_status status) {
    Ncs__Response response = response_with(id, 0, status);
    return frame_from_response(&response);
}

/* It gives no creation time, so a client that checks on its channel asks the engine itself. */
static blob *location_answer(uint32_t id, const engine_options *options) {
    Ncs__Location location = NCS__LOCATION__INIT;
    location.service = WIRE_TEXT(options->name);
    location.endpoint = WIRE_TEXT(LOCAL_ENDPOINT);
    location.instance = WIRE_IDENTITY(options->instance);
    Ncs__Response response = response_with(id, 0, NCS_OK);
    SET_RESPONSE(response, location, LOCATION, &location);
    return frame_from_response(&response);
}

static blob *list_answer(uint32_t id, const engine *service, const engine_options *options) {
    buffer bindings = {0};
    engine_list_channels(service, &bindings);
    Ncs__Registration only = NCS__REGISTRATION__INIT, *services[] = {&only};
    only.service = WIRE_TEXT(options->name);
    only.endpoint = WIRE_TEXT(LOCAL_ENDPOINT);
    only.instance = WIRE_IDENTITY(options->instance);
    only.n_channels = bindings.size / sizeof(Ncs__Binding);
    only.channels = bindings.failed ? NULL : calloc(only.n_channels + 1, sizeof(void *));
    for (size_t i = 0; only.channels && i < only.n_channels; i++)
        only.channels[i] = (Ncs__Binding *)(void *)bindings.data + i;
    Ncs__Registrations all = NCS__REGISTRATIONS__INIT;
    all.services = services;
    all.n_services = 1;
    Ncs__Response response = response_with(id, 0, NCS_OK);
    SET_RESPONSE(response, registrations, REGISTRATIONS, &all);
    blob *answer = only.channels ? frame_from_response(&response) : plain_answer(id, fail_memory());
    free(only.channels);
    buffer_free(&bindings);
    return answer;
}

static blob *answer_to(const Ncs__Request *request, const engine *service,
                       const engine_options *options) {
    switch (request->body_case) {
    case NCS__REQUEST__BODY_HELLO:
    case NCS__REQUEST__BODY_PING:
        return plain_answer(request->id, NCS_OK);
    case NCS__REQUEST__BODY_RESOLVE:
        return location_answer(request->id, options);
    case NCS__REQUEST__BODY_LIST:
        return list_answer(request->id, service, options);
    default:
        return plain_answer(request->id,
                            fail(NCS_UNSUPPORTED, "local naming does not know this request"));
    }
}

blob *local_naming_answer(const engine *service, const engine_options *options, const blob *frame) {
    Ncs__Request *request = frame_to_request(frame);
    if (!request) return NULL;
    blob *answer = answer_to(request, service, options);
    ncs__request__free_unpacked(request, NULL);
    return answer;
}
