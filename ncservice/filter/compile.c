/* Parses a filter's tokens into its tree. Each function that gives NULL has refused the filter. */
#include <stdlib.h>

#include "base/macros.h"
#include "ncservice/filter/position.h"
#include "ncservice/filter/scanner.h"

typedef struct parser {
    filter_scanner scanner;
    filter *compiled;
    unsigned depth;
} parser;

/* The operators between two operands, from the loosest. Those that do not chain say so. */
static const struct level {
    token_kind token;
    node_kind node;
    const char *no_chain;
} levels[] = {
    {TOKEN_OR, NODE_OR, NULL},
    {TOKEN_AND, NODE_AND, NULL},
    {TOKEN_COMPARISON, NODE_COMPARISON, "comparisons do not chain; join them with \"and\""},
    {TOKEN_IN, NODE_IN, "\"in\" does not chain; use parentheses"},
    {TOKEN_TILDE, NODE_SUBSTRING, "\"~\" does not chain; join the tests with \"and\""},
    {TOKEN_SUM, NODE_ARITHMETIC, NULL},
    {TOKEN_PRODUCT, NODE_ARITHMETIC, NULL},
};

static const char *keyword_meant(const filter_scanner *scanner, const filter_token *token) {
    if (token->kind != TOKEN_NAME) return NULL;
    return scanner_keyword_like(scanner->text, token->start, token->end);
}

/* A keyword in capitals is a valid name, so NOT $a goes wrong only at the token after it. */
static filter_node *refuse_token(parser *self, const char *expected) {
    filter_scanner *scanner = &self->scanner;
    const filter_token *token = &scanner->token, *previous = &scanner->previous;
    const filter_token *slip = keyword_meant(scanner, token) ? token : previous;
    const char *keyword = keyword_meant(scanner, slip);
    position_text found = position_quote(scanner->text, token->start, token->end);
    if (token->kind == TOKEN_END)
        scanner_refuse(scanner, token->start, "expected %s, but the filter ends", expected);
    else if (keyword)
        scanner_refuse(scanner, slip->start, "unexpected \"%s\"; write \"%s\"", slip->value.text,
                       keyword);
    else
        scanner_refuse(scanner, token->start, "expected %s, not \"%s\"%s", expected, found.text,
                       previous->kind == TOKEN_PATH && !previous->steps ? "; a path holds no blanks"
                       : token->kind == TOKEN_NOT
                           ? "; \"not\" goes before the whole test, as in not (1 in $list)"
                           : "");
    return NULL;
}

static filter_node *new_node(parser *self, node_kind kind, unsigned start) {
    filter_node *node = scanner_allocate(&self->scanner, sizeof *node);
    if (node) *node = (filter_node){.kind = kind, .start = start, .end = self->scanner.token.end};
    return node;
}

static filter_node *parse_path(parser *self, const char *expected) {
    filter_scanner *scanner = &self->scanner;
    const filter_token *token = &scanner->token;
    if (token->kind != TOKEN_PATH && token->kind != TOKEN_NAME) return refuse_token(self, expected);
    filter_node *path = new_node(self, NODE_PATH, token->start);
    if (!path) return NULL;
    path->bare = token->kind == TOKEN_NAME;
    if (path->bare) {
        filter_step *name = scanner_allocate(scanner, sizeof *name);
        if (!name) return NULL;
        *name = (filter_step){STEP_NAME, token->start, token->end, token->value, NULL};
        path->steps = name;
    } else {
        path->steps = token->steps;
        path->dotted = scanner->text[token->start + 1] == '.';
    }
    path->number = self->compiled->path_count++;
    path->earlier = self->compiled->last_path;
    self->compiled->last_path = path;
    return scanner_advance(scanner) ? path : NULL;
}

static filter_node *parse_literal(parser *self) {
    filter_scanner *scanner = &self->scanner;
    unsigned start = scanner->token.start;
    if (scanner->token.kind == TOKEN_SUM) {
        if (!scanner_advance(scanner)) return NULL;
        if (scanner->token.kind != TOKEN_NUMBER) {
            scanner_refuse(scanner, start,
                           "a sign may precede only a number; to negate $a, write 0 - $a");
            return NULL;
        }
        if (scanner->text[start] == '-' && !scanner_negate(scanner, start, &scanner->token.value))
            return NULL;
    }
    filter_node *node = new_node(self, NODE_LITERAL, start);
    if (!node) return NULL;
    node->literal = scanner->token.value;
    return scanner_advance(scanner) ? node : NULL;
}

static filter_node *parse_level(parser *self, size_t level);

static filter_node *parse_group(parser *self) {
    filter_scanner *scanner = &self->scanner;
    unsigned start = scanner->token.start;
    if (++self->depth > FILTER_MAX_DEPTH) {
        scanner_refuse(scanner, start, "the filter nests past the limit of %d levels",
                       FILTER_MAX_DEPTH);
        scanner->status = NCS_TOO_LARGE;
        return NULL;
    }
    filter_node *inner = scanner_advance(scanner) ? parse_level(self, 0) : NULL;
    if (!inner) return NULL;
    self->depth--;
    if (scanner->token.kind != TOKEN_CLOSE) return refuse_token(self, "an operator or \")\"");
    return scanner_advance(scanner) ? inner : NULL;
}

static filter_node *parse_factor(parser *self);

static filter_node *parse_prefixed(parser *self, node_kind kind) {
    filter_scanner *scanner = &self->scanner;
    filter_node *node = new_node(self, kind, scanner->token.start);
    if (!node || !scanner_advance(scanner)) return NULL;
    if (kind == NODE_NOT && scanner->token.kind == TOKEN_NOT) {
        scanner_refuse(scanner, scanner->token.start, "\"not\" does not chain; use parentheses");
        return NULL;
    }
    node->operands = kind == NODE_NOT ? parse_factor(self)
                                      : parse_path(self, "a name or a $path after \"exist\"");
    node->end = scanner->previous.end;
    return node->operands ? node : NULL;
}

static filter_node *parse_factor(parser *self) {
    switch (self->scanner.token.kind) {
    case TOKEN_OPEN:
        return parse_group(self);
    case TOKEN_NOT:
        return parse_prefixed(self, NODE_NOT);
    case TOKEN_EXIST:
        return parse_prefixed(self, NODE_EXIST);
    case TOKEN_SUM:
    case TOKEN_NUMBER:
    case TOKEN_LITERAL:
        return parse_literal(self);
    default:
        return parse_path(self, "a value");
    }
}

static filter_node *parse_level(parser *self, size_t level) {
    if (level == COUNT_OF(levels)) return parse_factor(self);
    filter_scanner *scanner = &self->scanner;
    const struct level *rule = &levels[level];
    unsigned start = scanner->token.start;
    filter_node *last = parse_level(self, level + 1);
    if (!last || scanner->token.kind != rule->token) return last;

    filter_node *chain = new_node(self, rule->node, start);
    if (!chain) return NULL;
    chain->operands = last;
    chain->holds_for = scanner->token.holds_for;
    for (; scanner->token.kind == rule->token; last = last->next) {
        unsigned joint = scanner->token.start;
        if (rule->no_chain && last != chain->operands) {
            scanner_refuse(scanner, joint, "%s", rule->no_chain);
            return NULL;
        }
        if (!scanner_advance(scanner)) return NULL;
        last->next = rule->node == NODE_IN ? parse_path(self, "a name or a $path after \"in\"")
                                           : parse_level(self, level + 1);
        if (!last->next) return NULL;
        last->next->joint = joint;
    }
    chain->end = scanner->previous.end;
    if (rule->node == NODE_COMPARISON || rule->node == NODE_IN) {
        last->opposite = chain->operands;
        chain->operands->opposite = last;
    }
    return chain;
}

static filter_node *parse_filter(parser *self) {
    if (!scanner_advance(&self->scanner)) return NULL;
    if (self->scanner.token.kind == TOKEN_END) {
        filter_node *blank = new_node(self, NODE_LITERAL, 0);
        if (blank) blank->literal = value_boolean(true);
        return blank;
    }
    filter_node *root = parse_level(self, 0);
    if (!root || self->scanner.token.kind == TOKEN_END) return root;
    return refuse_token(self, "an operator or the end of the filter");
}

ncs_status filter_compile(const char *text, filter **compiled) {
    *compiled = NULL;
    if (!text) return fail(NCS_INVALID, "the filter is NULL");
    size_t size = strlen(text);
    if (size > FILTER_MAX_SIZE)
        return fail(NCS_TOO_LARGE, "the filter has %zu bytes, and the limit is %d (8 KiB)", size,
                    FILTER_MAX_SIZE);
    filter *made = calloc(1, sizeof *made);
    if (!made) return fail_memory();
    made->text = pool_text(&made->pool, text, size);
    parser state = {.scanner = {.text = made->text, .pool = &made->pool}, .compiled = made};
    if (made->text)
        made->root = parse_filter(&state);
    else
        state.scanner.status = fail_memory();
    if (made->root)
        *compiled = made;
    else
        filter_free(&made);
    return state.scanner.status;
}

void filter_free(filter **self) {
    if (!*self) return;
    pool_free(&(*self)->pool);
    free(*self);
    *self = NULL;
}
