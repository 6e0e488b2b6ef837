/* Resolves a filter's paths against one schema, so that running it looks up no field by name.
 *
 * While a route is being made, it describes what the steps so far lead to: `constant` has the kind,
 * and `message`, `field` or `enumeration` the type. */
#include <stdlib.h>

#include "base/macros.h"
#include "base/name.h"
#include "ncservice/filter/route.h"
#include "schemas/type.h"

static bool is_name(const filter_step *step, const char *name) {
    return step && step->kind == STEP_NAME && strcmp(step->argument.text, name) == 0;
}

/* Moves past the steps if they are these names, which end with a NULL. */
static bool skip_names(const filter_step **steps, const char *const *names) {
    const filter_step *step = *steps;
    for (; *names; names++, step = step->next)
        if (!is_name(step, *names)) return false;
    *steps = step;
    return true;
}

#define SKIP(steps, ...) skip_names(steps, (const char *const[]){__VA_ARGS__, NULL})

static void end_at(filter_route *route, route_end end, filter_value value) {
    route->end = end;
    route->constant = value;
    route->message = NULL;
    route->enumeration = NULL;
}

static void end_at_text(filter_route *route, const char *text) {
    end_at(route, END_CONSTANT, value_string(text, strlen(text)));
}

static void add_hop(filter_route *route, hop_kind kind, const model_field *field, body_value key,
                    const filter_step *step) {
    route->hops[route->hop_count++] = (route_hop){kind, field, key, step};
    end_at(route, field->message ? END_CONSTANT : END_HOP, value_like_field(field));
    route->message = field->message;
    route->enumeration = field->enumeration;
}

static bool take_field(filter_route *route, const model_field *field, const filter_step *step) {
    if (!field) return false;
    if (field->repeated) {
        end_at(route, END_CONSTANT, (filter_value){.kind = field->map ? VALUE_MAP : VALUE_LIST});
        route->field = field;
        route->enumeration = field->enumeration;
    } else {
        add_hop(route, HOP_FIELD, field, (body_value){0}, step);
    }
    return true;
}

/* The key as the map's entries hold it. False if they cannot hold it at all. */
static bool convert_key(const model_field *field, const filter_value *given, body_value *key) {
    if (given->kind == VALUE_STRING && field->type == FIELD_BOOL) {
        key->natural = strcmp(given->text, "true") == 0 || strcmp(given->text, "TRUE") == 0;
        return key->natural || strcmp(given->text, "false") == 0 ||
               strcmp(given->text, "FALSE") == 0;
    }
    if (given->kind == VALUE_STRING) {
        *key = (body_value){.bytes = {(const uint8_t *)given->text, given->size}};
        return field->holds == HOLDS_BYTES;
    }
    key->natural = given->negative ? -given->magnitude : given->magnitude;
    if (field->holds == HOLDS_INTEGER) return given->negative || given->magnitude <= INT64_MAX;
    return field->holds == HOLDS_NATURAL && !given->negative;
}

static bool take_key(filter_route *route, const filter_step *step) {
    const model_field *map = route->field, *entry = map->message->fields;
    body_value key = {0};
    if (!convert_key(&entry[0], &step->argument, &key)) return false;
    add_hop(route, HOP_ENTRY, map, key, step);
    return take_field(route, &entry[1], step);
}

static bool take_type_name(filter_route *route, bool full) {
    const model_message *message = route->message;
    const model_enum *enumeration = route->enumeration;
    if (message)
        end_at_text(route, full ? message->name : message->short_name);
    else if (route->constant.kind == VALUE_ENUM && enumeration)
        end_at_text(route, full ? enumeration->name : enumeration->short_name);
    else
        return false;
    return true;
}

/* False, with the route as it was, if the step does not apply. */
static bool take_step(filter_route *route, const filter_step *step) {
    const model_message *message = route->message;
    value_kind kind = route->constant.kind;
    switch (step->kind) {
    case STEP_NAME:
        return message && take_field(route, model_field_named(message, step->argument.text), step);
    case STEP_POSITION:
        return message && step->argument.magnitude < message->field_count &&
               take_field(route, &message->fields[step->argument.magnitude], step);
    case STEP_INDEX:
        if (kind != VALUE_LIST) return false;
        add_hop(route, HOP_ELEMENT, route->field, (body_value){.natural = step->argument.magnitude},
                step);
        return true;
    case STEP_KEY:
        return kind == VALUE_MAP && take_key(route, step);
    case STEP_LENGTH:
        if (kind != VALUE_LIST && kind != VALUE_MAP) return false;
        end_at(route, END_LENGTH, value_natural(0));
        return true;
    default:
        return take_type_name(route, step->kind == STEP_REPOS_ID);
    }
}

/* Each start_ function gives the steps that are left. */

static const filter_step *start_at_body(const bound_filter *bound, filter_route *route,
                                        const filter_step *steps) {
    end_at(route, END_CONSTANT, (filter_value){.kind = VALUE_MESSAGE});
    route->message = bound->root;
    if (bound->root || !steps || steps->kind < STEP_TYPE_ID) return steps;
    const char *name = bound->type_name; /* an opaque type still has a name */
    end_at_text(route, steps->kind == STEP_TYPE_ID ? name_last_part(name) : name);
    return NULL;
}

static const filter_step *start_at_variable(const bound_filter *bound, filter_route *route,
                                            const filter_step *name) {
    const filter_step *rest = name->next;
    if (is_name(name, "domain_name")) {
        end_at_text(route, bound->domain);
    } else if (is_name(name, "type_name")) {
        end_at_text(route, bound->type_name);
    } else if (is_name(name, "event_name")) {
        end_at(route, END_EVENT_NAME, value_string("", 0));
    } else if (is_name(name, "curtime") && is_name(rest, "time")) {
        end_at(route, END_CLOCK, value_natural(0));
        return rest->next;
    } else if (is_name(name, "curtime")) {
        end_at(route, END_CONSTANT, (filter_value){.kind = VALUE_MESSAGE});
    } else {
        route->parts = IN_HEADER | IN_DATA;
        route->property = name;
        return start_at_body(bound, route, name);
    }
    return rest;
}

static bool start_at_property(filter_route *route, unsigned part, const filter_step *key) {
    if (!key || key->kind != STEP_KEY) return false;
    route->parts = part;
    route->property = route->stuck = key;
    route->end = END_NOWHERE;
    return true;
}

static const filter_step *start_route(const bound_filter *bound, filter_route *route,
                                      const filter_node *path) {
    const filter_step *first = path->steps, *rest = first;
    if (!first || first->kind != STEP_NAME) return start_at_body(bound, route, first);
    if (!path->dotted) return start_at_variable(bound, route, first);

    if (SKIP(&rest, "remainder_of_body")) return start_at_body(bound, route, rest);
    if (SKIP(&rest, "filterable_data")) {
        if (start_at_property(route, IN_DATA, rest)) return NULL;
    } else if (SKIP(&rest, "header", "variable_header")) {
        if (start_at_property(route, IN_HEADER, rest)) return NULL;
    } else if (SKIP(&rest, "header", "fixed_header", "event_type")) {
        if (is_name(rest, "domain_name") || is_name(rest, "type_name"))
            return start_at_variable(bound, route, rest);
    } else if (SKIP(&rest, "header", "fixed_header") && is_name(rest, "event_name")) {
        return start_at_variable(bound, route, rest);
    }
    return start_at_variable(bound, route, first);
}

static bool bind_path(bound_filter *bound, const filter_node *path) {
    filter_route *route = &bound->routes[path->number];
    const filter_step *steps = start_route(bound, route, path);
    size_t count = 0;
    for (const filter_step *step = steps; step; step = step->next) count++;
    /* A key makes two hops, but the step that named its map made none. */
    route->hops = pool_array(&bound->pool, count, sizeof *route->hops);
    if (!route->hops) return false;
    while (steps && take_step(route, steps)) steps = steps->next;

    if (steps) {
        route->end = END_NOWHERE;
        route->stuck = steps;
        route->hop_count = 0;
        route->enumeration = NULL;
    } else if (route->end == END_HOP && route->hop_count == 1 && route->hops->kind == HOP_FIELD &&
               !route->hops->field->oneof) {
        route->end = END_TOP_FIELD;
        route->field = route->hops->field;
    }
    const char *word = path->opposite ? filter_node_word(path->opposite) : NULL;
    if (word && route->enumeration) route->label = model_label_named(route->enumeration, word);
    return true;
}

ncs_status filter_bind(const filter *self, const char *domain, const ncs_type *type,
                       bound_filter **bound) {
    bound_filter *made = calloc(1, sizeof *made + self->path_count * sizeof *made->routes);
    *bound = made;
    if (!made) return fail_memory();
    made->source = self;
    made->type_name = ncs_type_name(type);
    made->root = type_root(type);
    made->domain = pool_text(&made->pool, domain, strlen(domain));
    bool whole = made->domain != NULL;
    for (const filter_node *path = self->last_path; path && whole; path = path->earlier)
        whole = bind_path(made, path);
    if (whole) return NCS_OK;
    filter_unbind(bound);
    return fail_memory();
}

void filter_unbind(bound_filter **bound) {
    if (!*bound) return;
    pool_free(&(*bound)->pool);
    free(*bound);
    *bound = NULL;
}
