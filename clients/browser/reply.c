/* Builds and sends HTTP responses, with their status codes and headers. */
#include "clients/browser/reply.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

reply reply_text(unsigned code, const char *type, char *text) {
    struct MHD_Response *response =
        text ? MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE) : NULL;
    if (!response) free(text);
    return (reply){code, type, response};
}

reply reply_json(unsigned code, json_t *value) {
    /* With 17 digits, 0.1 would be 0.10000000000000001. */
    char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(value);
    return reply_text(code, "application/json", text);
}

static unsigned code_of(ncs_status status) {
    switch (status) {
    case NCS_INVALID:
    case NCS_TOO_LARGE:
        return MHD_HTTP_BAD_REQUEST;
    case NCS_DENIED:
        return MHD_HTTP_FORBIDDEN;
    case NCS_NOT_FOUND:
    case NCS_CONFLICT: /* a channel's name in another letter case */
        return MHD_HTTP_NOT_FOUND;
    default:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    }
}

reply reply_failure(ncs_status status) {
    return reply_json(code_of(status), json_pack("{ss}", "error", ncs_last_error()));
}

enum MHD_Result reply_send(struct MHD_Connection *connection, reply answer) {
    const char *const headers[][2] = {
        {"Content-Type", answer.type},
        {"Allow", "GET, HEAD"},
        {"Cache-Control", "no-store"},
        {"Content-Security-Policy",
         "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
        {"X-Accel-Buffering", "no"}, /* or nginx would hold a stream's events back */
    };
    if (!answer.response) return MHD_NO;
    enum MHD_Result result = MHD_YES;
    for (size_t i = 0; i < COUNT_OF(headers) && result == MHD_YES; i++)
        result = MHD_add_response_header(answer.response, headers[i][0], headers[i][1]);
    if (result == MHD_YES) result = MHD_queue_response(connection, answer.code, answer.response);
    MHD_destroy_response(answer.response);
    return result;
}
