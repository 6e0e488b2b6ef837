/* Answers to HTTP requests. */
#ifndef BROWSER_REPLY_H
#define BROWSER_REPLY_H

#include <jansson.h>
#include <microhttpd.h>
#include <ncs/status.h>

typedef struct reply {
    unsigned code;
    const char *type;
    struct MHD_Response *response; /* NULL when out of memory */
} reply;

/* Both take over the body, which is NULL if it could not be made. */
reply reply_text(unsigned code, const char *type, char *text);
reply reply_json(unsigned code, json_t *value);

/* {"error": this thread's last error}, with the code that suits `status`. */
reply reply_failure(ncs_status status);

/* Adds the headers that every answer has, and frees the reply. */
enum MHD_Result reply_send(struct MHD_Connection *connection, reply answer);

#endif
