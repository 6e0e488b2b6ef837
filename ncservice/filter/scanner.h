/* Cuts a filter's text into tokens, and reports syntax errors. Each call that returns false or NULL
 * has set the scanner's status and the thread's error. */
#ifndef NCSERVICE_FILTER_SCANNER_H
#define NCSERVICE_FILTER_SCANNER_H

#include "ncservice/filter/tree.h"

typedef enum token_kind {
    TOKEN_END,
    TOKEN_NUMBER, /* without its sign */
    TOKEN_LITERAL,
    TOKEN_NAME,
    TOKEN_PATH,
    TOKEN_OPEN,
    TOKEN_CLOSE,
    TOKEN_EXIST,
    TOKEN_NOT,
    TOKEN_PRODUCT, /* this and those below stand between two operands */
    TOKEN_SUM,
    TOKEN_TILDE,
    TOKEN_IN,
    TOKEN_COMPARISON,
    TOKEN_AND,
    TOKEN_OR,
} token_kind;

typedef struct filter_token {
    token_kind kind;
    unsigned start, end;
    unsigned holds_for;       /* of a comparison */
    filter_value value;       /* of a number, a literal or a name */
    const filter_step *steps; /* of a path */
} filter_token;

/* Start from {.text = ..., .pool = ...}. Names, strings and steps go into the pool. */
typedef struct filter_scanner {
    const char *text;
    memory_pool *pool;
    unsigned at;
    ncs_status status;
    filter_token token, previous;
} filter_scanner;

/* Moves on to the next token. */
bool scanner_advance(filter_scanner *self);

/* Makes a number negative, or refuses it as too far below zero. `start` is where its sign is. */
bool scanner_negate(filter_scanner *self, unsigned start, filter_value *number);

/* Zeroed room in the pool. */
void *scanner_allocate(filter_scanner *self, size_t size);

/* Refuses the filter as NCS_INVALID, naming the place of the offset `at`. */
void scanner_refuse(filter_scanner *self, unsigned at, const char *format, ...) PRINTF_LIKE(3);

/* The keyword that the text between two offsets is in any letter case, or NULL. */
const char *scanner_keyword_like(const char *text, unsigned start, unsigned end);

#endif
