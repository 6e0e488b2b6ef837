/* A compiled filter: the tree of its expression, which knows nothing of any schema. Positions are
 * offsets into the filter's text, and everything lives in the filter's pool. */
#ifndef NCSERVICE_FILTER_TREE_H
#define NCSERVICE_FILTER_TREE_H

#include "ncservice/filter/filter.h"
#include "ncservice/filter/value.h"

typedef enum step_kind {
    STEP_NAME,     /* .name, and the name after the $ */
    STEP_POSITION, /* .N */
    STEP_INDEX,    /* [N] */
    STEP_KEY,      /* (key) */
    STEP_LENGTH,   /* this and the next two end a path */
    STEP_TYPE_ID,
    STEP_REPOS_ID,
} step_kind;

typedef struct filter_step {
    step_kind kind;
    unsigned start, end;
    filter_value argument; /* an integer, or a string with a NUL after it */
    const struct filter_step *next;
} filter_step;

typedef enum node_kind {
    NODE_LITERAL,
    NODE_PATH, /* a bare name too */
    NODE_EXIST,
    NODE_NOT,
    NODE_ARITHMETIC,
    NODE_SUBSTRING,
    NODE_IN,
    NODE_COMPARISON,
    NODE_AND,
    NODE_OR,
} node_kind;

/* A chain such as a or b or c is one node with a list of operands. So only parentheses make the
 * tree deeper, and FILTER_MAX_DEPTH bounds whatever walks it by recursion. */
typedef struct filter_node {
    node_kind kind;
    unsigned start, end;
    unsigned joint;           /* where the operator before this operand is */
    struct filter_node *next; /* the operand after this one */
    struct filter_node *operands;
    unsigned holds_for;   /* NODE_COMPARISON: a set of value_order */
    filter_value literal; /* NODE_LITERAL; a string has a NUL after it */

    /* The rest is for NODE_PATH, but that any operand may have an `opposite`. */
    const filter_step *steps;
    bool bare;                          /* a name with no $ */
    bool dotted;                        /* starts with "$.", as the long forms do */
    unsigned number;                    /* among the filter's paths, from 0 */
    const struct filter_node *earlier;  /* the path numbered one less */
    const struct filter_node *opposite; /* the other side of a comparison or an `in` */
} filter_node;

struct filter {
    const char *text;
    const filter_node *root;
    const filter_node *last_path;
    unsigned path_count;
    memory_pool pool;
};

/* The text of a bare name or a quoted string, either of which may be an enum's label; else NULL. */
static inline const char *filter_node_word(const filter_node *node) {
    if (node->kind == NODE_PATH && node->bare) return node->steps->argument.text;
    if (node->kind == NODE_LITERAL && node->literal.kind == VALUE_STRING) return node->literal.text;
    return NULL;
}

#endif
