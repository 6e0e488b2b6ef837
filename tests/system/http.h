/* HTTP requests to a site's own servers. All that these return belongs to the site. */
#ifndef TESTS_SYSTEM_HTTP_H
#define TESTS_SYSTEM_HTTP_H

#include "tests/system/harness.h"

typedef struct http_answer {
    long status;         /* 0 if there was no answer, and then the body says why */
    const char *headers; /* as they came, with CRLF */
    const char *body;
    size_t size;
} http_answer;

/* `body` is sent as JSON, and `header` is one more, such as "Host: name". Both may be NULL. It
 * asserts nothing, so a teardown may call it. */
http_answer http_request(site *s, const char *method, const char *url, const char *body,
                         const char *header);

#define http_get(s, url) http_request((s), "GET", (url), NULL, NULL)
#define http_post(s, url, body) http_request((s), "POST", (url), (body), NULL)
#define http_delete(s, url) http_request((s), "DELETE", (url), NULL, NULL)

/* The body of a GET that must give 200. */
json_t *http_json(site *s, const char *url);

/* Text made fit for a path or a query. */
const char *http_escape(site *s, const char *text);

/* Starts `ncs browse` on a free port. `flags` may be NULL. process_endpoint gives its URL, which
 * ends with a slash. */
process *site_start_browser(site *s, const char *const *flags);

/* The URL of one of its paths, such as "api/overview". */
const char *http_url(site *s, process *browser, const char *path);

/* Server-sent events. They are read only during the calls below, so a stream that the test leaves
 * alone is a stalled client. */
typedef struct http_stream http_stream;

/* Returns once the head has come, and fails unless it says 200. */
http_stream *http_stream_open(site *s, const char *url);

/* Waits for the next event of that name, "" for the unnamed, passing over the others. */
json_t *http_stream_next(http_stream *stream, const char *name);

/* All that has come so far, valid until the next call. */
const char *http_stream_text(http_stream *stream);

void http_stream_close(http_stream *stream);

#endif
