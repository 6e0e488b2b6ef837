/* A schema as JSON, for tools. A map shows as one field, so its entry is not among the messages. */
#include "schemas/json_text.h"
#include "schemas/model.h"
#include "schemas/type.h"

static void put_member(buffer *out, const char *key, const char *text) {
    buffer_printf(out, ",\"%s\":", key);
    json_put_string(out, text, strlen(text));
}

static void put_field(buffer *out, const model_message *message, const model_field *field) {
    const model_field *value = field->map ? &field->message->fields[1] : field;
    buffer_printf(out, "{\"name\":\"%s\",\"number\":%u", field->name, field->number);
    put_member(out, "type", model_traits(value->type)->keyword);
    if (value->message || value->enumeration) put_member(out, "type_name", model_type_name(value));
    const char *cardinality = field->presence ? "optional" : "plain";
    if (field->required) cardinality = "required";
    if (field->repeated) cardinality = field->map ? "map" : "repeated";
    put_member(out, "cardinality", cardinality);
    if (field->map) put_member(out, "key", model_type_name(&field->message->fields[0]));
    if (field->oneof) {
        const char *name = message->oneofs[field->oneof - 1];
        if (*name)
            put_member(out, "oneof", name);
        else
            buffer_printf(out, ",\"oneof\":\"oneof_%u\"", field->oneof);
    }
    if (field->json_name) put_member(out, "json_name", field->json_name);
    if (field->default_literal && !model_is_implicit(message, field))
        put_member(out, "default", field->default_literal);
    if (model_has_unchecked_utf8(field)) json_put_raw(out, ",\"unchecked_utf8\":true");
    json_put_raw(out, "}");
}

static void put_message(buffer *out, const model_message *message) {
    buffer_printf(out, "{\"name\":\"%s\",\"fields\":[", message->name);
    for (size_t i = 0; i < message->field_count; i++) {
        if (i) json_put_raw(out, ",");
        put_field(out, message, &message->fields[i]);
    }
    json_put_raw(out, "]}");
}

static void put_enum(buffer *out, const model_enum *enumeration) {
    buffer_printf(out, "{\"name\":\"%s\",\"labels\":[", enumeration->name);
    for (size_t i = 0; i < enumeration->label_count; i++) {
        const model_label *label = model_label_listed(enumeration, i);
        buffer_printf(out, "%s{\"name\":\"%s\",\"number\":%d}", i ? "," : "", label->name,
                      label->number);
    }
    json_put_raw(out, enumeration->closed ? "],\"closed\":true}" : "]}");
}

ncs_status ncs_type_to_json(const ncs_type *type, char **json) {
    if (json) *json = NULL;
    if (!type || !json)
        return fail(NCS_INVALID, "ncs_type_to_json needs a type and a place for the text");
    const type_model *model = type_model_of(type);
    buffer out = {0};
    buffer_printf(&out, "{\"type\":\"%s\",\"messages\":[", ncs_type_name(type));
    for (size_t i = 0; i < model->message_count; i++) {
        if (i && model->messages[i].map_entry) continue;
        if (i) json_put_raw(&out, ",");
        put_message(&out, &model->messages[i]);
    }
    json_put_raw(&out, "],\"enums\":[");
    for (size_t i = 0; i < model->enum_count; i++) {
        if (i) json_put_raw(&out, ",");
        put_enum(&out, &model->enums[i]);
    }
    json_put_raw(&out, model->needs_edition ? "],\"edition\":\"2023\"}" : "]}");
    return buffer_finish(&out, json, NULL);
}
