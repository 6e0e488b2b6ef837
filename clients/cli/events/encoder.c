/* Finding a named type's schema, and encoding JSON by it. */
#include "clients/cli/events/encoder.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/name.h"
#include "clients/cli/events/proto_file.h"
#include "clients/cli/support/catalog.h"

/* What a name stands for. It is kept, as finding out takes a round trip. */
typedef struct choice {
    table_node in_table;
    ncs_type *type;
    char name[NAME_MAX_WORD + 1];
    char nearest[NAME_MAX_WORD + 1]; /* a known type that an unknown one resembles */
    failure source_trouble;          /* why the source could not be asked, if it could not */
} choice;

ncs_status encoder_load(encoder *self, const char *path, const flag_list *folders) {
    self->path = path;
    return proto_file_read(path, folders, &self->set);
}

/* These three leave *type NULL if they do not have it. */

static ncs_status look_in_file(const encoder *self, const char *name, ncs_type **type) {
    if (!self->path) return NCS_OK;
    ncs_status status = ncs_type_from_descriptor_set(self->set.data, self->set.size, name, type);
    if (!status) return NCS_OK;
    error_set("%s: %s", self->path, ncs_last_error());
    if (status == NCS_NOT_FOUND) return NCS_OK;
    return status == NCS_NO_MEMORY ? status : NCS_INVALID;
}

/* The source may be long gone, or belong to another site, so a failure to ask it matters only if a
 * body does not fit the schema that is found elsewhere. */
static void look_in_source(const encoder *self, const char *source, choice *made, ncs_type **type) {
    if (!source) return;
    catalog known = {0};
    const ncs_type *found = NULL;
    ncs_status status = catalog_load(&known, self->client, source);
    if (status == NCS_UNREACHABLE || status == NCS_TIMEOUT)
        made->source_trouble = failure_keep(status);
    if (!status && !catalog_find(&known, made->name, &found)) *type = ncs_type_retain(found);
    catalog_free(&known);
}

static ncs_status look_in_channel(const encoder *self, choice *made, ncs_type **type) {
    catalog known = {0};
    const ncs_type *found = NULL;
    ncs_status status = catalog_load(&known, self->client, self->channel);
    if (!status) status = catalog_find(&known, made->name, &found);
    if (!status) *type = ncs_type_retain(found);
    const char *nearest = status == NCS_NOT_FOUND ? catalog_nearest(&known, made->name) : NULL;
    if (nearest) snprintf(made->nearest, sizeof made->nearest, "%s", nearest);
    catalog_free(&known);
    return status == NCS_NOT_FOUND ? NCS_OK : status;
}

/* The source knows the type's full name, so "Door" from there does not turn into "lab.Door". */
static void drop_namesake(ncs_type **type, const ncs_type *original) {
    if (*type && original && strcmp(ncs_type_name(*type), ncs_type_name(original)) != 0)
        ncs_type_release(type);
}

static ncs_status look_everywhere(const encoder *self, choice *made, const char *source) {
    ncs_type *original = NULL;
    look_in_source(self, source, made, &original);
    ncs_status status = look_in_file(self, made->name, &made->type);
    drop_namesake(&made->type, original);
    /* The file comes first, so the source could not have helped. */
    if (made->type) made->source_trouble.status = NCS_OK;
    if (!status && !made->type && !(original && ncs_type_has_schema(original)))
        status = look_in_channel(self, made, &made->type);
    drop_namesake(&made->type, original);
    if (!status && !made->type && original) made->type = ncs_type_retain(original);
    ncs_type_release(&original);
    return status || made->type ? status : ncs_type_opaque(made->name, &made->type);
}

static void forget(encoder *self, choice *old) {
    table_remove(&self->choices, &old->in_table);
    ncs_type_release(&old->type);
    free(old);
}

static ncs_status choose(encoder *self, const char *name, const char *source, bool file_only) {
    choice *made = table_find_text(&self->choices, name);
    if (!made) {
        made = calloc(1, sizeof *made);
        if (!made) return fail_memory();
        snprintf(made->name, sizeof made->name, "%s", name);
        ncs_status status =
            file_only ? look_in_file(self, name, &made->type) : look_everywhere(self, made, source);
        if (!status && !made->type) status = NCS_INVALID;
        if (!status &&
            !table_add(&self->choices, &made->in_table, made, made->name, strlen(made->name)))
            status = fail_memory();
        if (status) {
            forget(self, made);
            return status;
        }
    }
    self->chosen = made;
    self->type = made->type;
    return NCS_OK;
}

ncs_status encoder_choose_from_file(encoder *self, const char *name) {
    return choose(self, name, NULL, true);
}

ncs_status encoder_choose(encoder *self, const char *name, const char *source) {
    return choose(self, name, source, false);
}

const char *encoder_nearest(const encoder *self) {
    return self->chosen && *self->chosen->nearest ? self->chosen->nearest : NULL;
}

static bool is_json_object(const char *text, size_t length) {
    json_t *value = json_loadb(text, length, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    bool object = json_is_object(value);
    json_decref(value);
    return object;
}

static ncs_status fail_without_schema(const encoder *self) {
    const choice *wanted = self->chosen;
    ncs_type *defined = NULL;
    /* The file's own refusal lists the messages that it does have. */
    bool file_lacks_it = self->path && !look_in_file(self, wanted->name, &defined) && !defined;
    ncs_type_release(&defined);
    if (file_lacks_it) return NCS_INVALID;
    error_set("channel \"%s\" has no schema for type \"%s\"; give its file with --proto",
              self->channel, wanted->name);
    if (*wanted->nearest)
        error_set("%s, or did you mean \"%s\"?", ncs_last_error(), wanted->nearest);
    return NCS_INVALID;
}

static ncs_status encode(encoder *self, const ncs_type *type, const char *source, const char *text,
                         size_t length) {
    ncs_free(self->body);
    self->body = NULL;
    self->size = 0;
    if (!text) return NCS_OK;
    self->payloads.client = self->client;
    self->payloads.set = &self->set;
    const type_finder *finder = payload_types_for(&self->payloads, source, self->channel);
    return body_from_json(type, finder, text, length, &self->body, &self->size);
}

static ncs_status encode_chosen(encoder *self, const char *source, const char *text,
                                size_t length) {
    ncs_status status = encode(self, self->type, source, text, length);
    /* The type of an Any's payload may be newer than what a channel last told. */
    if (status == NCS_INVALID && payload_types_expire(&self->payloads))
        status = encode(self, self->type, source, text, length);
    if (status != NCS_INVALID || ncs_type_has_schema(self->type) || !is_json_object(text, length))
        return status;
    return fail_without_schema(self);
}

ncs_status encoder_encode(encoder *self, const char *text, size_t length) {
    return encode_chosen(self, NULL, text, length);
}

static ncs_status choose_and_encode(encoder *self, const char *name, const char *source,
                                    const char *text) {
    ncs_status status = encoder_choose(self, name, source);
    if (status) return status;
    status = encode_chosen(self, source, text, text ? strlen(text) : 0);
    const failure *trouble = &self->chosen->source_trouble;
    if (status != NCS_INVALID || !source || !trouble->status) return status;
    return fail(trouble->status, "%s; channel \"%s\" could not be asked for its schema: %s",
                ncs_last_error(), source, trouble->text);
}

ncs_status encoder_encode_as(encoder *self, const char *name, const char *source,
                             const char *text) {
    choice *earlier = table_find_text(&self->choices, name);
    ncs_status status = choose_and_encode(self, name, source, text);
    if (!status || !earlier) return status;

    self->chosen = NULL;
    self->type = NULL;
    forget(self, earlier);
    return choose_and_encode(self, name, source, text);
}

ncs_status encoder_take_bytes(encoder *self, const char *text) {
    ncs_type *bytes = NULL;
    ncs_status status = ncs_type_opaque(ncs_type_name(self->type), &bytes);
    if (!status) status = encode(self, bytes, NULL, text, strlen(text));
    ncs_type_release(&bytes);
    if (status != NCS_INVALID) return status;
    return fail(status, "beside \"error\", a string as the body must be base64");
}

void encoder_free(encoder *self) {
    TABLE_EACH (each, &self->choices, choice, in_table) forget(self, each);
    payload_types_free(&self->payloads);
    buffer_free(&self->set);
    ncs_free(self->body);
    *self = (encoder){0};
}
