/* Writes the message for a filter that failed on an event. It needs only the filter_fault, as the
 * event may be long gone. */
#include <stdarg.h>
#include <stdio.h>

#include "base/macros.h"
#include "base/text.h"
#include "ncservice/filter/position.h"
#include "ncservice/filter/route.h"
#include "ncservice/filter/scanner.h"

static const char *const kind_names[] = {
    [VALUE_BOOLEAN] = "a boolean",
    [VALUE_INTEGER] = "an integer",
    [VALUE_REAL] = "a floating number",
    [VALUE_ENUM] = "an enum",
    [VALUE_STRING] = "a string",
    [VALUE_MESSAGE] = "a message",
    [VALUE_LIST] = "a list",
    [VALUE_MAP] = "a map",
};

typedef struct explanation {
    const bound_filter *bound;
    const char *source;
    char line[ERROR_SIZE];
} explanation;

PRINTF_LIKE(2) static void add(explanation *self, const char *format, ...) {
    size_t used = strlen(self->line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->line + used, sizeof self->line - used, format, arguments);
    va_end(arguments);
}

static explanation *at(explanation *self, unsigned offset) {
    add(self, "%s: ", position_name(self->source, offset).text);
    return self;
}

static position_text quote(const explanation *self, unsigned start, unsigned end) {
    return position_quote(self->source, start, end);
}

static position_text quote_word(const char *word) {
    return position_quote(word, 0, (unsigned)strlen(word));
}

static void add_suggestion(explanation *self, const char *best) {
    if (best) add(self, "; did you mean \"%s\"?", best);
}

static void offer_fields(spelling *search, const model_message *message) {
    for (size_t i = 0; message && i < message->field_count; i++)
        spelling_offer(search, message->fields[i].name);
}

/* Says so if the node is a word set against an enum, which then must lack that label. */
static bool explain_label(explanation *self, const filter_node *node, const filter_node *against) {
    const char *word = against ? filter_node_word(node) : NULL;
    if (!word || against->kind != NODE_PATH) return false;
    const filter_route *route = &self->bound->routes[against->number];
    if (!route->enumeration || route->label) return false;
    spelling search = {.word = word};
    for (size_t i = 0; i < route->enumeration->label_count; i++)
        spelling_offer(&search, route->enumeration->labels[i].name);
    if (node->bare) offer_fields(&search, self->bound->root);
    add(at(self, node->start), "%s has no label \"%s\"%s", route->enumeration->name,
        quote_word(word).text, node->bare ? ", and no variable has that name" : "");
    add_suggestion(self, search.best);
    return true;
}

static void explain_variable(explanation *self, const filter_node *path) {
    static const char *const built_in[] = {"domain_name", "type_name", "event_name", "curtime"};
    const bound_filter *bound = self->bound;
    const char *name = path->steps->argument.text;
    bool is_list = path->opposite && !path->next && self->source[path->joint] == 'i'; /* after in */
    const filter_node *against = is_list ? NULL : path->opposite;
    if (explain_label(self, path, against)) return;
    if (bound->root)
        add(at(self, path->start), "%s has no field \"%s\", nor has the header or the data",
            bound->type_name, quote_word(name).text);
    else
        add(at(self, path->start),
            "neither the header nor the data has \"%s\", and %s has no schema",
            quote_word(name).text, bound->type_name);

    spelling search = {.word = name};
    offer_fields(&search, bound->root);
    for (size_t i = 0; i < COUNT_OF(built_in); i++) spelling_offer(&search, built_in[i]);
    const char *keyword = scanner_keyword_like(self->source, path->start, path->end);
    if (path->bare && !keyword && against && against->kind == NODE_PATH && !against->bare)
        add(self, "; if it is a string, write '%s'", quote_word(name).text);
    else
        add_suggestion(self, keyword ? keyword : search.best);
}

static void explain_misfit(explanation *self, const filter_node *path, const filter_step *step,
                           value_kind kind) {
    add(at(self, step->start), "%s does not apply to %s, which is %s",
        quote(self, step->start, step->end).text, quote(self, path->start, step->start).text,
        kind_names[kind]);
}

static void explain_nowhere(explanation *self, const filter_node *path) {
    const filter_route *route = &self->bound->routes[path->number];
    const filter_step *step = route->stuck;
    const model_message *message = route->message;
    value_kind kind = route->constant.kind;
    if (step == route->property && step->kind == STEP_KEY) {
        add(at(self, path->start), "the %s has no %s", route->parts == IN_DATA ? "data" : "header",
            quote(self, step->start + 1, step->end - 1).text);
    } else if (step == route->property) {
        explain_variable(self, path);
    } else if (message && step->kind == STEP_NAME) {
        spelling search = {.word = step->argument.text};
        offer_fields(&search, message);
        add(at(self, step->start), "%s has no field \"%s\"", message->name,
            quote_word(search.word).text);
        add_suggestion(self, search.best);
    } else if (message && step->kind == STEP_POSITION) {
        add(at(self, step->start), "%s has no field at %s; it has %zu, counted from 0",
            message->name, quote(self, step->start, step->end).text, message->field_count);
    } else if (kind == VALUE_MESSAGE && !message) {
        bool clock = path->steps != step && strcmp(path->steps->argument.text, "curtime") == 0;
        add(at(self, step->start), clock ? "%s has only .time" : "%s has no schema",
            clock ? "$curtime" : self->bound->type_name);
    } else if (kind == VALUE_MAP && step->kind == STEP_KEY) {
        add(at(self, step->start), "the keys of %s are of type %s, so none is %s",
            quote(self, path->start, step->start).text,
            model_type_name(&route->field->message->fields[0]),
            quote(self, step->start + 1, step->end - 1).text);
    } else {
        explain_misfit(self, path, step, kind);
    }
}

static void explain_absence(explanation *self, const filter_node *path, const filter_step *step) {
    at(self, path->start);
    if (step->kind == STEP_INDEX || step->kind == STEP_KEY)
        add(self, "%s has no %s %s", quote(self, path->start, step->start).text,
            step->kind == STEP_KEY ? "key" : "element",
            quote(self, step->start + 1, step->end - 1).text);
    else
        add(self, "%s is not set", quote(self, path->start, step->end).text);
    add(self, "; test for it with exist");
}

static void explain_comparison(explanation *self, const filter_fault *fault) {
    const filter_node *right = fault->node, *left = right->opposite;
    value_kind one = fault->kinds[0], other = fault->kinds[1];
    if (one == VALUE_ENUM && right->kind == NODE_LITERAL && explain_label(self, right, left))
        return;
    if (other == VALUE_ENUM && left->kind == NODE_LITERAL && explain_label(self, left, right))
        return;
    if (one == VALUE_ENUM && other == VALUE_ENUM)
        add(at(self, right->joint), "cannot compare enums of different types");
    else
        add(at(self, right->joint), "cannot compare %s with %s", kind_names[one],
            kind_names[other]);
}

static void explain_fault(explanation *self, const filter_fault *fault) {
    const filter_node *node = fault->node;
    const char *one = kind_names[fault->kinds[0]], *other = kind_names[fault->kinds[1]];
    position_text whole = quote(self, node->start, node->end);
    switch (fault->reason) {
    case FAULT_NOWHERE:
        explain_nowhere(self, node);
        break;
    case FAULT_ABSENT:
        explain_absence(self, node, fault->step);
        break;
    case FAULT_PAST_PROPERTY:
        explain_misfit(self, node, self->bound->routes[node->number].property->next,
                       fault->kinds[0]);
        add(self, " in the header or the data");
        break;
    case FAULT_BAD_ENVELOPE:
        add(at(self, node->start), "the event's name, header or data is malformed");
        break;
    case FAULT_BAD_BODY:
        add(at(self, node->start), "the body is not a valid %s, or nests past %d levels",
            self->bound->type_name, TYPE_MAX_DEPTH);
        break;
    case FAULT_NOT_LIST:
        add(at(self, node->start), "\"in\" needs a list or a map, but %s is %s", whole.text, one);
        break;
    case FAULT_NOT_BOOLEAN:
        add(at(self, node->start), "a boolean is needed, but %s is %s", whole.text, one);
        break;
    case FAULT_WORK:
        add(at(self, node->start), "the filter passed its limit of work on one event; test fewer "
                                   "paths, or put what it needs in the filterable data");
        break;
    case FAULT_SHARED_WORK:
        add(at(self, node->start), "the subscription's filters together passed their limit of work "
                                   "on one event; use fewer or simpler filters");
        break;
    case FAULT_COMPARISON:
        explain_comparison(self, fault);
        break;
    case FAULT_SUBSTRING:
    case FAULT_ARITHMETIC:
        add(at(self, node->joint), "\"%c\" needs two %s, not %s and %s", self->source[node->joint],
            fault->reason == FAULT_SUBSTRING ? "strings" : "numbers", one, other);
        break;
    case FAULT_OVERFLOW:
        add(at(self, node->joint), "integer overflow: the result is outside -2^63 to 2^64-1");
        break;
    default:
        add(at(self, node->joint), "division by zero");
    }
}

void filter_explain(const bound_filter *bound, const filter_fault *fault, char *text, size_t size) {
    explanation story = {.bound = bound, .source = bound->source->text};
    if (fault->reason != FAULT_NONE) explain_fault(&story, fault);
    if (size) text_escape(text, size, story.line);
}
