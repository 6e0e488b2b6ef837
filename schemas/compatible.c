/* Whether a reader with one schema of a type gets the values that were written with another.
 * Messages and enums are paired by the fields that lead to them, not by name, since no name travels
 * in a body. */
#include <stdio.h>

#include "base/table.h"
#include "schemas/defaults.h"
#include "schemas/field_path.h"
#include "schemas/model.h"
#include "schemas/type.h"

/* Two cycles of different lengths pair every message of one with every message of the other. This
 * bounds the time and memory of that, and is several times what the largest schemas need to be
 * compared with a near copy. */
enum { MOST_STEPS = 2000000, STEPS_FOR_A_PAIR = 16, STEPS_FOR_A_DEFAULT = 8 };

typedef struct pairing {
    struct pairing_key {
        const void *writer, *reader;
    } key;
    bool is_enum;
    field_path step;
    const field_path *path; /* NULL for the event's own message */
    table_node in_table;
} pairing;

typedef struct comparison {
    const char *writer, *reader; /* what an error calls each schema, such as "offered" */
    bool both_ways;              /* the reader writes too, and the writer reads */
    memory_pool pool;
    table pairs; /* in the order found, which makes it the queue too */
    size_t steps;
} comparison;

static ncs_status add_pair(comparison *check, const void *writer, const void *reader, bool is_enum,
                           const field_path *path) {
    struct pairing_key key;
    memset(&key, 0, sizeof key);
    key.writer = writer;
    key.reader = reader;
    pairing *pair = table_find(&check->pairs, &key, sizeof key);
    if (pair) return NCS_OK;
    pair = pool_array(&check->pool, 1, sizeof *pair);
    if (!pair) return fail_memory();
    pair->key = key;
    pair->is_enum = is_enum;
    if (path) {
        pair->step = *path;
        pair->path = &pair->step;
    }
    check->steps += STEPS_FOR_A_PAIR;
    table_add(&check->pairs, &pair->in_table, pair, &pair->key, sizeof key);
    return table_holds(&pair->in_table) ? NCS_OK : fail_memory();
}

typedef struct declaration {
    char text[300];
} declaration;

static declaration declare(const model_field *field) {
    declaration out;
    if (field->map)
        snprintf(out.text, sizeof out.text, "map<%.10s, %.140s> %.100s = %u",
                 model_type_name(&field->message->fields[0]),
                 model_type_name(&field->message->fields[1]), field->name, field->number);
    else
        snprintf(out.text, sizeof out.text, "%s%.140s %.100s = %u",
                 field->repeated ? "repeated " : "", model_type_name(field), field->name,
                 field->number);
    return out;
}

static ncs_status fail_fields(const comparison *check, const field_path *path,
                              const model_field *writer, const model_field *reader) {
    return fail(NCS_CONFLICT, "field %s is %s as \"%s\" but %s as \"%s\"",
                field_path_format(path).text, check->writer, declare(writer).text, check->reader,
                declare(reader).text);
}

static ncs_status compare_enums(comparison *check, const pairing *pair) {
    const model_enum *writer = pair->key.writer, *reader = pair->key.reader;
    check->steps += writer->label_count;
    for (size_t i = 0; i < writer->label_count; i++) {
        const model_label *label = &writer->labels[i];
        const model_label *namesake = model_label_named(reader, label->name);
        if (namesake && namesake->number != label->number)
            return fail(NCS_CONFLICT, "field %s has the label %s %s as %d but %s as %d",
                        field_path_format(pair->path).text, label->name, check->writer,
                        label->number, check->reader, namesake->number);
    }
    return NCS_OK;
}

/* What a reader of `message` needs of a writer of `other`: every required field, since it refuses
 * a body without one, and at most one member of each oneof, since it keeps only the last. */
static ncs_status check_reader(const pairing *pair, const model_message *message,
                               const model_message *other, const char *side) {
    const model_field **firsts = calloc(message->oneof_count + 1, sizeof(const model_field *));
    if (!firsts) return fail_memory();
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < message->field_count && !status; i++) {
        const model_field *field = &message->fields[i];
        const model_field *twin = model_field_numbered(other, field->number);
        const model_field *first = firsts[field->oneof];
        field_path path = {.parent = pair->path, .name = field->name};
        if (field->required && !(twin && twin->required))
            status =
                fail(NCS_CONFLICT, "field %s is required by the schema %s, and the other %s",
                     field_path_format(&path).text, side, twin ? "may leave it out" : "lacks it");
        if (!twin || !field->oneof) continue;
        if (!first)
            firsts[field->oneof] = twin;
        else if (!twin->oneof || twin->oneof != first->oneof)
            status = fail(NCS_CONFLICT, "field %s shares a oneof with %s only in the schema %s",
                          field_path_format(&path).text, first->name, side);
    }
    free((void *)firsts);
    return status;
}

static size_t steps_for_default(const model_field *field) {
    return field->default_literal ? STEPS_FOR_A_DEFAULT + strlen(field->default_literal) / 4 : 0;
}

/* A writer leaves a field out to mean its own default, and the reader then takes the reader's. */
static ncs_status compare_defaults(comparison *check, const field_path *path, scalar_field writer,
                                   scalar_field reader) {
    const model_field *field = writer.field;
    /* A required field is always written, and check_reader sees to one that only the reader has. */
    if (field->repeated || field->message || field->required || reader.field->required)
        return NCS_OK;
    check->steps += steps_for_default(field) + steps_for_default(reader.field);
    if (defaults_agree(writer, reader)) return NCS_OK;
    return fail(NCS_CONFLICT,
                "field %s is %s with the default %.100s but %s with the default %.100s",
                field_path_format(path).text, check->writer, default_describe(writer),
                check->reader, default_describe(reader));
}

static ncs_status compare_messages(comparison *check, const pairing *pair) {
    const model_message *writer = pair->key.writer, *reader = pair->key.reader;
    check->steps += writer->field_count + reader->field_count;
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < writer->field_count && !status; i++) {
        const model_field *field = &writer->fields[i];
        const model_field *twin = model_field_numbered(reader, field->number);
        const model_field *namesake = model_field_named(reader, field->name);
        field_path path = {.parent = pair->path, .name = field->name};
        if (namesake && namesake != twin) return fail_fields(check, &path, field, namesake);
        if (!twin) continue;
        if (field->type != twin->type || field->repeated != twin->repeated)
            return fail_fields(check, &path, field, twin);
        status = compare_defaults(check, &path, (scalar_field){writer, field},
                                  (scalar_field){reader, twin});
        if (status) return status;
        if (field->message) status = add_pair(check, field->message, twin->message, false, &path);
        if (field->enumeration)
            status = add_pair(check, field->enumeration, twin->enumeration, true, &path);
    }
    if (!status && check->both_ways) status = check_reader(pair, writer, reader, check->writer);
    return status ? status : check_reader(pair, reader, writer, check->reader);
}

static ncs_status compare_types(comparison *check, const ncs_type *writer, const ncs_type *reader) {
    if (!type_root(writer) || !type_root(reader) || type_equal(writer, reader)) return NCS_OK;
    ncs_status status = add_pair(check, type_root(writer), type_root(reader), false, NULL);
    for (const pairing *pair = table_first(&check->pairs); pair && !status;
         pair = table_next(&pair->in_table)) {
        status = pair->is_enum ? compare_enums(check, pair) : compare_messages(check, pair);
        if (!status && check->steps > MOST_STEPS)
            status = fail(NCS_CONFLICT, "their messages are linked too differently to compare");
    }
    table_clear(&check->pairs);
    pool_free(&check->pool);
    return status;
}

ncs_status type_check_compatible(const ncs_type *offered, const ncs_type *in_use) {
    comparison check = {.writer = "offered", .reader = "in use", .both_ways = true};
    ncs_status status = compare_types(&check, offered, in_use);
    if (status != NCS_CONFLICT) return status;
    return fail(status, "type %s conflicts with the schema in use: %s", ncs_type_name(offered),
                ncs_last_error());
}

ncs_status type_check_readable(const ncs_type *written, const ncs_type *reader) {
    comparison check = {.writer = "written", .reader = "expected"};
    ncs_status status = compare_types(&check, written, reader);
    if (status != NCS_CONFLICT) return status;
    return fail(status,
                "type %s was written with a schema that conflicts with the one expected: %s",
                ncs_type_name(written), ncs_last_error());
}
