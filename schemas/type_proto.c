/* A schema as .proto text: a section for each package, the event's own first. */
#include "schemas/type_proto.h"

#include <stdlib.h>

#include "base/macros.h"
#include "schemas/json_text.h"
#include "schemas/model.h"
#include "schemas/type.h"

#define GOOGLE "google.protobuf"

typedef struct definition {
    const char *name, *package;
    const model_message *message;
    const model_enum *enumeration;
    int rank; /* 0 within the event's outermost message, 1 elsewhere in its package, else 2 */
} definition;

typedef struct proto_writer {
    buffer out;
    const char *package;
    bool proto2, is_edition;
    /* The open braces are the parts of scope[0..scope_length), which has the package cut off. */
    const char *scope;
    size_t scope_length;
    int depth;
    const char *root; /* "." to name each type from the outermost scope, or "" */
} proto_writer;

static const char *within(const char *package, const char *name) {
    return *package ? name + strlen(package) + 1 : name;
}

/* The file to import for one of protobuf's own types, or NULL to write the type out. */
static const char *import_of(const definition *item) {
    static const char *const files[] = {
        [KNOWN_TIMESTAMP] = "timestamp",   [KNOWN_DURATION] = "duration",
        [KNOWN_FIELD_MASK] = "field_mask", [KNOWN_WRAPPER] = "wrappers",
        [KNOWN_STRUCT] = "struct",         [KNOWN_LIST_VALUE] = "struct",
        [KNOWN_VALUE] = "struct",          [KNOWN_ANY] = "any",
    };
    if (item->rank < 2) return NULL;
    if (item->enumeration) return item->enumeration->is_null ? "struct" : NULL;
    if (strcmp(item->name, GOOGLE ".Any") == 0) return "any";
    if (strcmp(item->name, GOOGLE ".Empty") == 0) return "empty";
    return files[item->message->known];
}

static void indent(proto_writer *writer) {
    buffer_printf(&writer->out, "%*s", 2 * writer->depth, "");
}

static void close_brace(proto_writer *writer) {
    writer->depth--;
    indent(writer);
    json_put_raw(&writer->out, "}\n");
}

static void open_brace(proto_writer *writer, const char *keyword, const char *name, size_t length) {
    const buffer *out = &writer->out;
    if (!out->failed && out->size > 1 && out->data[out->size - 2] != '{')
        json_put_raw(&writer->out, "\n");
    indent(writer);
    buffer_printf(&writer->out, "%s %.*s {\n", keyword, (int)length, name);
    writer->depth++;
}

static void leave_scopes(proto_writer *writer, const char *name) {
    while (writer->scope_length && (strncmp(name, writer->scope, writer->scope_length) != 0 ||
                                    name[writer->scope_length] != '.')) {
        const char *dot = memrchr(writer->scope, '.', writer->scope_length);
        writer->scope_length = dot ? (size_t)(dot - writer->scope) : 0;
        close_brace(writer);
    }
}

/* An enclosing message that the schema does not hold is written with no fields. */
static void open_definition(proto_writer *writer, const char *keyword, const char *name) {
    leave_scopes(writer, name);
    const char *part = name + writer->scope_length + (writer->scope_length > 0);
    for (const char *dot = strchr(part, '.'); dot; part = dot + 1, dot = strchr(part, '.'))
        open_brace(writer, "message", part, (size_t)(dot - part));
    open_brace(writer, keyword, part, strlen(part));
    writer->scope = name;
    writer->scope_length = strlen(name);
}

static const char *root_of(const proto_writer *writer, const model_field *field) {
    return field->message || field->enumeration ? writer->root : "";
}

static const char *type_reference(const proto_writer *writer, const model_field *field) {
    const char *name = model_type_name(field);
    if (!field->message && !field->enumeration) return name;
    const char *package = field->message ? field->message->package : field->enumeration->package;
    return !*writer->root && strcmp(package, writer->package) == 0 ? within(package, name) : name;
}

/* Writes those that differ from the defaults of edition 2023, and returns the next separator. */
static const char *put_features(buffer *out, const model_message *owner, const model_field *field) {
    bool expanded = field->repeated && field->kind != RECORD_BYTES && !field->packed;
    const char *separator = " [";
    const char *const features[] = {
        field->required ? "field_presence = LEGACY_REQUIRED" : NULL,
        model_is_implicit(owner, field) ? "field_presence = IMPLICIT" : NULL,
        expanded ? "repeated_field_encoding = EXPANDED" : NULL,
        model_has_unchecked_utf8(field) ? "utf8_validation = NONE" : NULL,
    };
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        if (!features[i]) continue;
        buffer_printf(out, "%sfeatures.%s", separator, features[i]);
        separator = ", ";
    }
    return separator;
}

static void put_options(proto_writer *writer, const model_message *owner,
                        const model_field *field) {
    buffer *out = &writer->out;
    const char *separator = " [";
    if (writer->is_edition) {
        separator = put_features(out, owner, field);
    } else if (field->repeated && field->kind != RECORD_BYTES && field->packed == writer->proto2) {
        buffer_printf(out, "%spacked = %s", separator, field->packed ? "true" : "false");
        separator = ", ";
    }
    if (field->default_literal && !model_is_implicit(owner, field)) {
        buffer_printf(out, "%sdefault = %s", separator, field->default_literal);
        separator = ", ";
    }
    if (field->json_name) {
        buffer_printf(out, "%sjson_name = ", separator);
        json_put_string(out, field->json_name, strlen(field->json_name));
        separator = ", ";
    }
    json_put_raw(out, *separator == ',' ? "];\n" : ";\n");
}

static void put_field(proto_writer *writer, const model_message *owner, const model_field *field) {
    indent(writer);
    if (field->map) {
        buffer_printf(&writer->out, "map<%s, %s%s>", model_type_name(&field->message->fields[0]),
                      root_of(writer, &field->message->fields[1]),
                      type_reference(writer, &field->message->fields[1]));
    } else {
        if (field->repeated) json_put_raw(&writer->out, "repeated ");
        if (field->required && !writer->is_edition) json_put_raw(&writer->out, "required ");
        /* In proto2 every single field outside a oneof needs a keyword. */
        bool is_single = !field->repeated && !field->required && !field->oneof;
        if ((field->optional || (writer->proto2 && is_single)) && !writer->is_edition)
            json_put_raw(&writer->out, "optional ");
        json_put_raw(&writer->out, root_of(writer, field));
        json_put_raw(&writer->out, type_reference(writer, field));
    }
    buffer_printf(&writer->out, " %s = %u", field->name, field->number);
    put_options(writer, owner, field);
}

static int compare_by_oneof(const void *left, const void *right) {
    const model_field *one = *(const model_field *const *)left;
    const model_field *other = *(const model_field *const *)right;
    if (one->oneof != other->oneof) return one->oneof < other->oneof ? -1 : 1;
    return (one > other) - (one < other);
}

static void put_fields(proto_writer *writer, const model_message *message) {
    size_t count = message->field_count;
    const model_field **fields = calloc(count + 1, sizeof(const model_field *));
    if (!fields) {
        writer->out.failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++) fields[i] = &message->fields[i];
    qsort((void *)fields, count, sizeof(const model_field *), compare_by_oneof);
    for (size_t i = 0; i < count; i++) {
        uint32_t oneof = fields[i]->oneof;
        if (oneof && (!i || fields[i - 1]->oneof != oneof)) {
            indent(writer);
            if (*message->oneofs[oneof - 1])
                buffer_printf(&writer->out, "oneof %s {\n", message->oneofs[oneof - 1]);
            else
                buffer_printf(&writer->out, "oneof oneof_%u {\n", oneof);
            writer->depth++;
        }
        put_field(writer, message, fields[i]);
        if (oneof && (i + 1 == count || fields[i + 1]->oneof != oneof)) close_brace(writer);
    }
    free((void *)fields);
}

static void put_labels(proto_writer *writer, const model_enum *enumeration) {
    const model_label *labels = enumeration->labels;
    size_t count = enumeration->label_count;
    bool aliases = false;
    for (size_t i = 1; i < count; i++) aliases |= labels[i - 1].number == labels[i].number;
    if (writer->is_edition && enumeration->closed) {
        indent(writer);
        json_put_raw(&writer->out, "option features.enum_type = CLOSED;\n");
    }
    if (aliases) {
        indent(writer);
        json_put_raw(&writer->out, "option allow_alias = true;\n");
    }
    for (size_t i = 0; i < count; i++) {
        const model_label *label = model_label_listed(enumeration, i);
        indent(writer);
        buffer_printf(&writer->out, "%s = %d;\n", label->name, label->number);
    }
}

static void put_definition(proto_writer *writer, const schema_definition *item) {
    open_definition(writer, item->message ? "message" : "enum",
                    within(writer->package, item->name));
    if (item->message)
        put_fields(writer, item->message);
    else
        put_labels(writer, item->enumeration);
}

void type_proto_put(buffer *out, const char *package, bool proto2,
                    const schema_definition *definitions, size_t count) {
    proto_writer writer = {*out, package, proto2, .scope = "", .root = "."};
    for (const schema_definition *item = definitions; item < definitions + count; item++)
        if (!item->message || !item->message->map_entry) put_definition(&writer, item);
    leave_scopes(&writer, "");
    *out = writer.out;
}

static void put_imports(buffer *out, const definition *items, size_t count) {
    static const char *const files[] = {"any",    "duration",  "empty",   "field_mask",
                                        "struct", "timestamp", "wrappers"};
    const char *gap = "\n";
    for (size_t file = 0; file < COUNT_OF(files); file++) {
        for (size_t i = 0; i < count; i++) {
            const char *needed = import_of(&items[i]);
            if (!needed || strcmp(needed, files[file]) != 0) continue;
            buffer_printf(out, "%simport \"google/protobuf/%s.proto\";\n", gap, needed);
            gap = "";
            break;
        }
    }
}

/* Writes the definitions of one package from items[first] on, and returns where they end. */
static size_t put_package(proto_writer *writer, const definition *items, size_t first,
                          size_t count) {
    size_t end = first, written = 0;
    writer->package = items[first].package;
    writer->proto2 = false;
    for (; end < count && strcmp(items[end].package, writer->package) == 0; end++) {
        const definition *item = &items[end];
        written += !import_of(item);
        if (item->message ? item->message->proto2 : !model_label_numbered(item->enumeration, 0))
            writer->proto2 = true;
    }
    if (!written) return end;
    if (first) json_put_raw(&writer->out, "\n// From another file:\n");
    if (writer->is_edition)
        json_put_raw(&writer->out, "edition = \"2023\";\n");
    else
        buffer_printf(&writer->out, "syntax = \"proto%d\";\n", writer->proto2 ? 2 : 3);
    if (*writer->package) buffer_printf(&writer->out, "\npackage %s;\n", writer->package);
    if (!first) put_imports(&writer->out, items, count);
    for (const definition *item = items + first; item < items + end; item++) {
        if (!import_of(item))
            put_definition(writer,
                           &(schema_definition){item->name, item->message, item->enumeration});
    }
    leave_scopes(writer, "");
    return end;
}

/* A dot sorts before any character of a name, so nested definitions follow their message. */
static int compare_definitions(const void *left, const void *right) {
    const definition *one = left, *other = right;
    int order = one->rank - other->rank;
    if (!order) order = strcmp(one->package, other->package);
    return order ? order : strcmp(one->name, other->name);
}

static int rank_of(const definition *item, const model_message *root) {
    if (strcmp(item->package, root->package) != 0) return 2;
    const char *own = within(item->package, item->name), *event = within(root->package, root->name);
    size_t length = strcspn(event, ".");
    return strcspn(own, ".") != length || strncmp(own, event, length) != 0;
}

ncs_status ncs_type_to_proto(const ncs_type *type, char **text) {
    if (text) *text = NULL;
    if (!type || !text)
        return fail(NCS_INVALID, "ncs_type_to_proto needs a type and a place for the text");
    const type_model *model = type_model_of(type);
    definition *items = calloc(model->message_count + model->enum_count + 1, sizeof *items);
    if (!items) return fail_memory();
    size_t count = 0;
    for (size_t i = 0; i < model->message_count; i++) {
        const model_message *message = &model->messages[i];
        if (i && message->map_entry) continue;
        items[count++] = (definition){message->name, message->package, message, NULL, 0};
    }
    for (size_t i = 0; i < model->enum_count; i++) {
        const model_enum *enumeration = &model->enums[i];
        items[count++] =
            (definition){enumeration->name, enumeration->package, NULL, enumeration, 0};
    }
    for (size_t i = 0; i < count; i++) items[i].rank = rank_of(&items[i], model->messages);
    qsort(items, count, sizeof *items, compare_definitions);

    proto_writer writer = {.scope = "", .root = "", .is_edition = model->needs_edition};
    if (!count)
        buffer_printf(&writer.out, "// %s has no schema: its bodies are any bytes.\n",
                      ncs_type_name(type));
    for (size_t next = 0; next < count;) next = put_package(&writer, items, next, count);
    free(items);
    return buffer_finish(&writer.out, text, NULL);
}
