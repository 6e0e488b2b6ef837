/* Parses a whole event from a line of JSON, for ncs pub --events. */
#include "clients/cli/events/event_line.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/name.h"
#include "base/status.h"
#include "base/text.h"
#include "clients/cli/events/header.h"
#include "schemas/json/json_scalar.h"

/* Those from "channel" on describe an earlier delivery or a dead letter, and are not published. */
static const char *const keys[] = {
    "type",     "domain", "name",  "header",      "data",     "body",       "channel",
    "supplier", "time",   "count", "redelivered", "error",    "position",   "deliveries",
    "consumer", "reason", "died",  "request",     "accepted", "supplier_id"};

static ncs_status parse(const char *text, size_t length, json_document *parsed) {
    json_error_t error;
    if (document_parse(parsed, text, length, &error) && json_is_object(parsed->root)) return NCS_OK;
    if (parsed->root)
        return fail(NCS_INVALID, "an event is a JSON object, as in {\"type\": \"Door\"}");
    enum json_error_code code = json_error_code(&error);
    if (code == json_error_out_of_memory || !*error.text) return fail_memory();
    return fail(NCS_INVALID, "malformed JSON at column %d: %s%s", error.column, error.text,
                json_syntax_remedy(&error, text, length));
}

static ncs_status check_key(const char *key) {
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!strcmp(keys[i], key)) return NCS_OK;
    }
    spelling search = {.word = key};
    for (size_t i = 0; i < COUNT_OF(keys); i++) spelling_offer(&search, keys[i]);
    if (search.best)
        return fail(NCS_INVALID, "unknown key \"%.100s\"; did you mean \"%s\"?", key, search.best);
    return fail(NCS_INVALID,
                "unknown key \"%.100s\"; an event has type, domain, name, header, data and body",
                key);
}

/* A null counts as left out. */
static json_t *member(const event_line *event, const char *key) {
    json_t *value = json_object_get(event->parsed.root, key);
    return json_is_null(value) ? NULL : value;
}

static ncs_status read_string(const json_t *value, const char *key, const char **text) {
    *text = json_string_value(value);
    if (value && !*text) return fail(NCS_INVALID, "\"%s\" must be a string", key);
    if (*text && strlen(*text) != json_string_length(value))
        return fail(NCS_INVALID, "\"%.100s\" may not hold \\u0000", key);
    return NCS_OK;
}

static ncs_status read_property(const char *name, const json_t *value, ncs_property *property) {
    if (json_is_boolean(value)) {
        *property = (ncs_property){name, NCS_BOOLEAN, {.boolean = json_is_true(value)}};
    } else if (json_is_integer(value)) {
        *property = (ncs_property){name, NCS_INTEGER, {.integer = json_integer_value(value)}};
    } else if (json_is_real(value)) {
        *property = (ncs_property){name, NCS_REAL, {.real = json_real_value(value)}};
    } else if (json_is_string(value)) {
        *property = (ncs_property){.name = name, .kind = NCS_STRING};
        return read_string(value, name, &property->value.string);
    } else {
        return fail(NCS_INVALID, "\"%.100s\" must be a boolean, a number or a string; %s", name,
                    json_is_null(value) ? "leave it out" : "structures go in the body");
    }
    return NCS_OK;
}

/* `normalize` may be NULL. */
static ncs_status read_properties(const event_line *event, const char *key,
                                  ncs_status (*normalize)(ncs_property *property),
                                  ncs_property *items, size_t *count) {
    json_t *object = member(event, key), *value = NULL;
    if (object && !json_is_object(object))
        return fail(NCS_INVALID, "\"%s\" must be an object of names and values", key);
    if (json_object_size(object) > FLAG_MAX_REPEATS)
        return fail(NCS_TOO_LARGE, "\"%s\" has too many values", key);
    const char *name = NULL;
    json_object_foreach (object, name, value) {
        ncs_property *property = &items[(*count)++];
        ncs_status status = document_digits(&event->parsed, value)
                                ? fail(NCS_INVALID,
                                       "\"%.100s\" does not fit a signed integer of 64 bits; put "
                                       "it in quotes, or add .0 to round it",
                                       name)
                                : read_property(name, value, property);
        if (!status && normalize) status = normalize(property);
        if (status) return fail(status, "in \"%s\", %s", key, ncs_last_error());
    }
    return NCS_OK;
}

static ncs_status override(ncs_property *items, size_t *count, const ncs_property *others,
                           size_t other_count) {
    for (size_t i = 0; i < other_count; i++) {
        size_t at = 0;
        while (at < *count && strcmp(items[at].name, others[i].name) != 0) at++;
        if (at == FLAG_MAX_REPEATS) return fail(NCS_TOO_LARGE, "the event has too many values");
        items[at] = others[i];
        *count = MAX(*count, at + 1);
    }
    return NCS_OK;
}

static ncs_status read_options(event_line *event, const ncs_publish_options *overrides) {
    ncs_publish_options *own = &event->options;
    *own = (ncs_publish_options){.size = sizeof *own, .header = event->header, .data = event->data};
    ncs_status status = read_string(member(event, "domain"), "domain", &own->domain);
    if (!status) status = read_string(member(event, "name"), "name", &own->name);
    if (!status)
        status =
            read_properties(event, "header", header_normalize, event->header, &own->header_count);
    if (!status) status = read_properties(event, "data", NULL, event->data, &own->data_count);
    if (status) return status;

    if (overrides->domain) own->domain = overrides->domain;
    if (overrides->name) own->name = overrides->name;
    status =
        override(event->header, &own->header_count, overrides->header, overrides->header_count);
    if (status) return status;
    return override(event->data, &own->data_count, overrides->data, overrides->data_count);
}

/* Passes over what separates two values of a well-formed line, and then parses one. */
static json_t *take_value(const char **at, const char *end, const char **start) {
    *start = *at;
    while (*start < end && strchr(" \t\r\n,:", **start)) ++*start;
    json_error_t error = {0};
    json_t *value = json_loadb(*start, (size_t)(end - *start),
                               JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL |
                                   JSON_DISABLE_EOF_CHECK,
                               &error);
    *at = *start + error.position;
    return value;
}

/* The body as the line has it, or NULL when memory runs out. */
static char *copy_body(const char *text, size_t length) {
    const char *at = (const char *)memchr(text, '{', length) + 1, *start = NULL;
    for (;;) {
        json_t *key = take_value(&at, text + length, &start);
        json_t *value = key ? take_value(&at, text + length, &start) : NULL;
        bool failed = !value, found = value && strcmp(json_string_value(key), "body") == 0;
        json_decref(key);
        json_decref(value);
        if (failed || found) return found ? strndup(start, (size_t)(at - start)) : NULL;
    }
}

/* jansson writes each number back as the same value, except an integer that was too long for it. */
static ncs_status read_body(event_line *event, const char *text, size_t length) {
    const json_t *body = member(event, "body");
    event->raw = member(event, "error") && json_is_string(body);
    if (!body) return NCS_OK;
    event->body = event->parsed.digits ? copy_body(text, length)
                                       : json_dumps(body, JSON_COMPACT | JSON_ENCODE_ANY);
    return event->body ? NCS_OK : fail_memory();
}

ncs_status event_line_read(event_line *event, const char *text, size_t length,
                           const ncs_publish_options *overrides) {
    event_line_free(event);
    ncs_status status = parse(text, length, &event->parsed);
    event->type = NULL;
    if (!status && member(event, "notice") && !member(event, "type")) return NCS_OK;
    for (void *at = json_object_iter(event->parsed.root); at && !status;
         at = json_object_iter_next(event->parsed.root, at))
        status = check_key(json_object_iter_key(at));
    if (!status) status = read_string(member(event, "type"), "type", &event->type);
    if (status) return status;
    if (!event->type) return fail(NCS_INVALID, "the event has no \"type\"");
    event->source = json_string_value(member(event, "channel"));
    status = name_check_word("type", event->type);
    if (!status) status = read_options(event, overrides);
    return status ? status : read_body(event, text, length);
}

void event_line_free(event_line *event) {
    document_free(&event->parsed);
    free(event->body);
    event->body = NULL;
}
