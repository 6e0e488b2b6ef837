/* Whether two schemas of one type can share a channel. Messages and enums are paired by the fields
 * that lead to them, not by name, since no name travels in a body. */
#include <stdio.h>

#include "base/table.h"
#include "schemas/field_path.h"
#include "schemas/model.h"

/* Two cycles of different lengths pair every message of one with every message of the other. This
 * bounds the time and memory of that, and is several times what the largest schemas need to be
 * compared with a near copy. */
enum { MOST_STEPS = 2000000, STEPS_FOR_A_PAIR = 16 };

typedef struct pairing {
    struct pairing_key {
        const void *offered, *in_use;
    } key;
    bool is_enum;
    field_path step;
    const field_path *path; /* NULL for the event's own message */
    table_node in_table;
} pairing;

typedef struct comparison {
    memory_pool pool;
    table pairs; /* in the order found, which makes it the queue too */
    size_t steps;
} comparison;

static ncs_status add_pair(comparison *check, const void *offered, const void *in_use, bool is_enum,
                           const field_path *path) {
    struct pairing_key key;
    memset(&key, 0, sizeof key);
    key.offered = offered;
    key.in_use = in_use;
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

static ncs_status fail_fields(const field_path *path, const model_field *offered,
                              const model_field *in_use) {
    return fail(NCS_CONFLICT, "field %s is offered as \"%s\" but in use as \"%s\"",
                field_path_format(path).text, declare(offered).text, declare(in_use).text);
}

static ncs_status compare_enums(comparison *check, const pairing *pair) {
    const model_enum *offered = pair->key.offered, *in_use = pair->key.in_use;
    check->steps += offered->label_count;
    for (size_t i = 0; i < offered->label_count; i++) {
        const model_label *label = &offered->labels[i];
        const model_label *namesake = model_label_named(in_use, label->name);
        if (namesake && namesake->number != label->number)
            return fail(NCS_CONFLICT, "field %s has the label %s offered as %d but in use as %d",
                        field_path_format(pair->path).text, label->name, label->number,
                        namesake->number);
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
        if (!twin && field->required)
            status = fail(NCS_CONFLICT,
                          "field %s is required by the schema %s, and the other "
                          "lacks it",
                          field_path_format(&path).text, side);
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

static ncs_status compare_messages(comparison *check, const pairing *pair) {
    const model_message *offered = pair->key.offered, *in_use = pair->key.in_use;
    check->steps += offered->field_count + in_use->field_count;
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < offered->field_count && !status; i++) {
        const model_field *field = &offered->fields[i];
        const model_field *twin = model_field_numbered(in_use, field->number);
        const model_field *namesake = model_field_named(in_use, field->name);
        field_path path = {.parent = pair->path, .name = field->name};
        if (namesake && namesake != twin) return fail_fields(&path, field, namesake);
        if (!twin) continue;
        if (field->type != twin->type || field->repeated != twin->repeated)
            return fail_fields(&path, field, twin);
        if (field->message) status = add_pair(check, field->message, twin->message, false, &path);
        if (field->enumeration)
            status = add_pair(check, field->enumeration, twin->enumeration, true, &path);
    }
    if (!status) status = check_reader(pair, offered, in_use, "offered");
    return status ? status : check_reader(pair, in_use, offered, "in use");
}

ncs_status type_check_compatible(const ncs_type *offered, const ncs_type *in_use) {
    if (!type_root(offered) || !type_root(in_use) || type_equal(offered, in_use)) return NCS_OK;
    comparison check = {0};
    ncs_status status = add_pair(&check, type_root(offered), type_root(in_use), false, NULL);
    for (const pairing *pair = table_first(&check.pairs); pair && !status;
         pair = table_next(&pair->in_table)) {
        status = pair->is_enum ? compare_enums(&check, pair) : compare_messages(&check, pair);
        if (!status && check.steps > MOST_STEPS)
            status = fail(NCS_CONFLICT, "their messages are linked too differently to compare");
    }
    table_clear(&check.pairs);
    pool_free(&check.pool);
    if (status != NCS_CONFLICT) return status;
    return fail(status, "type %s conflicts with the schema in use: %s", ncs_type_name(offered),
                ncs_last_error());
}
