/* HTTP through libcurl. */
#include "tests/system/http.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Text that grows as libcurl writes to its file. */
typedef struct sink {
    FILE *file;
    char *text;
    size_t size;
} sink;

struct http_stream {
    site *owner;
    CURLM *multi;
    CURL *easy;
    sink body;
    size_t taken;
    bool ended;
};

static void sink_open(sink *self) {
    self->file = open_memstream(&self->text, &self->size);
    if (!self->file) abort();
}

static const char *sink_finish(site *s, sink *self) {
    fclose(self->file);
    char *copy = memcpy(site_alloc(s, self->size + 1), self->text, self->size);
    free(self->text);
    return copy;
}

static CURL *prepare(const char *url, sink *body) {
    CURL *easy = curl_easy_init();
    sink_open(body);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, body->file);
    return easy;
}

http_answer http_request(site *s, const char *method, const char *url, const char *body,
                         const char *header) {
    sink received, head;
    CURL *easy = prepare(url, &received);
    sink_open(&head);
    struct curl_slist *headers = header ? curl_slist_append(NULL, header) : NULL;
    if (body) {
        headers = curl_slist_append(headers, "Content-Type: application/json");
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
    }
    if (!strcmp(method, "HEAD")) curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, head.file);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, 3L * PATIENCE_MS);
    CURLcode result = curl_easy_perform(easy);
    http_answer answer = {0};
    if (result == CURLE_OK)
        curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &answer.status);
    else
        fputs(curl_easy_strerror(result), received.file);
    curl_easy_cleanup(easy);
    curl_slist_free_all(headers);
    answer.headers = sink_finish(s, &head);
    answer.body = sink_finish(s, &received);
    answer.size = received.size;
    return answer;
}

json_t *http_json(site *s, const char *url) {
    http_answer answer = http_get(s, url);
    if (answer.status != 200) FAIL("%s gave %ld: %s", url, answer.status, answer.body);
    return site_parse(s, answer.body);
}

const char *http_escape(site *s, const char *text) {
    char *escaped = curl_easy_escape(NULL, text, 0);
    const char *copy = site_format(s, "%s", escaped);
    curl_free(escaped);
    return copy;
}

process *site_start_browser(site *s, const char *const *flags) {
    const char *command[16] = {"ncs", "browse"};
    for (size_t i = 0; flags && flags[i]; i++) {
        require(i + 3 < sizeof command / sizeof *command);
        command[i + 2] = flags[i];
    }
    process *browser = process_start(s, command);
    process_await_ready(browser);
    process_expect_clean_stop(browser);
    return browser;
}

const char *http_url(site *s, process *browser, const char *path) {
    return site_format(s, "%s%s", process_endpoint(browser), path);
}

/* Streams */

void http_stream_close(http_stream *stream) {
    if (!stream->easy) return;
    curl_multi_remove_handle(stream->multi, stream->easy);
    curl_easy_cleanup(stream->easy);
    curl_multi_cleanup(stream->multi);
    fclose(stream->body.file);
    free(stream->body.text);
    stream->easy = NULL;
}

static bool close_at_teardown(void *stream) {
    http_stream_close(stream);
    return true;
}

const char *http_stream_text(http_stream *stream) {
    int running = 0, ready = 0;
    do {
        curl_multi_perform(stream->multi, &running);
        curl_multi_wait(stream->multi, NULL, 0, 0, &ready);
    } while (running && ready);
    stream->ended = !running;
    fflush(stream->body.file);
    return stream->body.text;
}

static long status_of(http_stream *stream) {
    long status = 0;
    http_stream_text(stream);
    curl_easy_getinfo(stream->easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

http_stream *http_stream_open(site *s, const char *url) {
    http_stream *stream = site_alloc(s, sizeof *stream);
    stream->owner = s;
    stream->multi = curl_multi_init();
    stream->easy = prepare(url, &stream->body);
    curl_multi_add_handle(stream->multi, stream->easy);
    site_defer(s, STAGE_CLIENTS, close_at_teardown, stream);
    WAIT_UNTIL(status_of(stream) || stream->ended);
    if (status_of(stream) != 200)
        FAIL("%s gave %ld: %s", url, status_of(stream), stream->body.text);
    return stream;
}

static json_t *take_event(http_stream *stream, const char *head) {
    const char *text = http_stream_text(stream), *end = NULL;
    while ((end = strstr(text + stream->taken, "\n\n"))) {
        const char *event = text + stream->taken;
        stream->taken = (size_t)(end + 2 - text);
        if (strncmp(event, head, strlen(head)) != 0) continue;
        const char *data = event + strlen(head);
        return site_parse(stream->owner,
                          site_format(stream->owner, "%.*s", (int)(end - data), data));
    }
    if (stream->ended) FAIL("the stream ended with no \"%s\"", head);
    return NULL;
}

json_t *http_stream_next(http_stream *stream, const char *name) {
    const char *head = *name ? site_format(stream->owner, "event: %s\ndata: ", name) : "data: ";
    json_t *event = NULL;
    WAIT_UNTIL((event = take_event(stream, head)));
    return event;
}
