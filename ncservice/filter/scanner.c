/* Cuts a filter's text into tokens. A path holds no blanks, so a whole one is a single token. */
#include "ncservice/filter/scanner.h"

#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "ncservice/filter/position.h"

#define REFUSE(self, at, ...) (scanner_refuse(self, at, __VA_ARGS__), false)
#define NO_UNIONS "is not supported; test a oneof's member with exist"

static const struct keyword {
    const char *text;
    token_kind kind;
    bool truth;
} keywords[] = {
    {"and", TOKEN_AND, false},       {"or", TOKEN_OR, false},       {"not", TOKEN_NOT, false},
    {"in", TOKEN_IN, false},         {"exist", TOKEN_EXIST, false}, {"TRUE", TOKEN_LITERAL, true},
    {"FALSE", TOKEN_LITERAL, false}, {"true", TOKEN_LITERAL, true}, {"false", TOKEN_LITERAL, false},
};

/* The first that fits is taken. Those with a hint are slips from other languages. */
static const struct symbol {
    const char *text;
    const char *hint;
    token_kind kind;
    unsigned holds_for;
} symbols[] = {
    {"===", .hint = "write == to compare"},
    {"==", NULL, TOKEN_COMPARISON, ORDER_EQUAL},
    {"!==", .hint = "write !="},
    {"!=", NULL, TOKEN_COMPARISON, ORDER_LESS | ORDER_GREATER | ORDER_NONE},
    {"<=", NULL, TOKEN_COMPARISON, ORDER_LESS | ORDER_EQUAL},
    {">=", NULL, TOKEN_COMPARISON, ORDER_GREATER | ORDER_EQUAL},
    {"<>", .hint = "write !="},
    {"<", NULL, TOKEN_COMPARISON, ORDER_LESS},
    {">", NULL, TOKEN_COMPARISON, ORDER_GREATER},
    {"(", .kind = TOKEN_OPEN},
    {")", .kind = TOKEN_CLOSE},
    {"+", .kind = TOKEN_SUM},
    {"-", .kind = TOKEN_SUM},
    {"*", .kind = TOKEN_PRODUCT},
    {"/", .kind = TOKEN_PRODUCT},
    {"~", .kind = TOKEN_TILDE},
    {"=<", .hint = "write <="},
    {"=>", .hint = "write >="},
    {"=", .hint = "write == to compare"},
    {"&&", .hint = "write \"and\""},
    {"&", .hint = "write \"and\""},
    {"||", .hint = "write \"or\""},
    {"|", .hint = "write \"or\""},
    {"!", .hint = "write \"not\""},
    {".", .hint = "a path starts with $ and holds no blanks"},
    {"[", .hint = "a path starts with $ and holds no blanks"},
    {"_", .hint = "a name starts with a letter"},
};

/* <ctype.h> would follow the host program's locale. */
static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

static bool is_letter(char character) {
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z');
}

static bool starts_name(const char *text) {
    return is_letter(text[*text == '\\']);
}

static unsigned word_end(const char *text, unsigned at) {
    while (is_letter(text[at]) || is_digit(text[at]) || text[at] == '_') at++;
    return at;
}

static unsigned digits_end(const char *text, unsigned at) {
    while (is_digit(text[at])) at++;
    return at;
}

/* Whether the text from `start` up to the scanner's position is this word. */
static bool has_read(const filter_scanner *self, unsigned start, const char *word) {
    size_t length = self->at - start;
    return strlen(word) == length && memcmp(self->text + start, word, length) == 0;
}

static bool take(filter_scanner *self, char character) {
    if (self->text[self->at] != character) return false;
    self->at++;
    return true;
}

void scanner_refuse(filter_scanner *self, unsigned at, const char *format, ...) {
    char reason[ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    self->status = fail(NCS_INVALID, "%s: %s", position_name(self->text, at).text, reason);
}

void *scanner_allocate(filter_scanner *self, size_t size) {
    void *room = pool_array(self->pool, 1, size);
    if (!room) self->status = fail_memory();
    return room;
}

const char *scanner_keyword_like(const char *text, unsigned start, unsigned end) {
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        const char *word = keywords[i].text;
        unsigned at = start;
        while (at < end && *word && (text[at] | ' ') == (*word | ' ')) at++, word++;
        if (at == end && !*word) return keywords[i].text;
    }
    return NULL;
}

static bool scan_name(filter_scanner *self, filter_value *name) {
    take(self, '\\');
    unsigned start = self->at;
    self->at = word_end(self->text, start);
    char *copy = scanner_allocate(self, self->at - start + 1);
    if (!copy) return false;
    memcpy(copy, self->text + start, self->at - start);
    *name = value_string(copy, self->at - start);
    return true;
}

static bool scan_string(filter_scanner *self, filter_value *string) {
    const char *text = self->text;
    unsigned start = self->at, end = start + 1;
    for (; text[end] != '\''; end++) {
        if (!text[end]) return REFUSE(self, start, "this string has no closing quote");
        if (text[end] != '\\' || !text[end + 1]) continue;
        end++;
        if (text[end] != '\'' && text[end] != '\\')
            return REFUSE(self, end - 1, "the only escapes in a string are \\' and \\\\");
    }
    char *copy = scanner_allocate(self, end - start);
    if (!copy) return false;
    size_t size = 0;
    for (unsigned at = start + 1; at < end; at++) {
        at += text[at] == '\\';
        copy[size++] = text[at];
    }
    *string = value_string(copy, size);
    self->at = end + 1;
    return true;
}

static bool scan_integer(filter_scanner *self, filter_value *number) {
    unsigned start = self->at;
    uint64_t sum = 0;
    for (; is_digit(self->text[self->at]); self->at++)
        if (__builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, self->text[self->at] - '0', &sum))
            return REFUSE(self, start, "this integer is out of range, which is -2^63 to 2^64-1");
    *number = value_natural(sum);
    return true;
}

bool scanner_negate(filter_scanner *self, unsigned start, filter_value *number) {
    if (number->kind == VALUE_REAL)
        number->real = -number->real;
    else if (number->magnitude > VALUE_MOST_NEGATIVE)
        return REFUSE(self, start, "this integer is out of range, which is -2^63 to 2^64-1");
    else
        number->negative = number->magnitude != 0;
    return true;
}

static bool scan_number(filter_scanner *self, filter_value *number) {
    const char *text = self->text;
    unsigned start = self->at, end = digits_end(text, start);
    if (text[end] == 'x' || text[end] == 'X') return REFUSE(self, start, "numbers are decimal");
    bool exponent = (text[end] == 'e' || text[end] == 'E') &&
                    is_digit(text[end + 1 + (text[end + 1] == '+' || text[end + 1] == '-')]);
    if (text[end] != '.' && !exponent) return scan_integer(self, number);

    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) {
        self->status = fail_memory();
        return false;
    }
    char *after = NULL;
    *number = value_real(strtod_l(text + start, &after, plain));
    freelocale(plain);
    self->at = (unsigned)(after - text);
    return !isinf(number->real) || REFUSE(self, start, "this number is out of a double's range");
}

static bool scan_dotted_step(filter_scanner *self, filter_step *step) {
    const char *next = self->text + self->at;
    unsigned start = self->at;
    if (starts_name(next)) {
        step->kind = STEP_NAME;
        return scan_name(self, &step->argument);
    }
    if (is_digit(*next)) {
        step->kind = STEP_POSITION;
        return scan_integer(self, &step->argument);
    }
    if (*next == '(') return REFUSE(self, step->start, "the union form .(N) " NO_UNIONS);
    self->at = word_end(self->text, start);
    if (has_read(self, start, "_d"))
        return REFUSE(self, step->start, "the union form ._d " NO_UNIONS);
    if (has_read(self, start, "_length"))
        step->kind = STEP_LENGTH;
    else if (has_read(self, start, "_type_id"))
        step->kind = STEP_TYPE_ID;
    else if (has_read(self, start, "_repos_id"))
        step->kind = STEP_REPOS_ID;
    else
        return REFUSE(self, start,
                      "expected a name, a number, _length, _type_id or _repos_id after the dot");
    return true;
}

static bool scan_key(filter_scanner *self, filter_value *key) {
    unsigned start = self->at;
    if (starts_name(self->text + start)) return scan_name(self, key);
    if (self->text[start] == '\'') return scan_string(self, key);
    if (self->text[start] == '"') return REFUSE(self, start, "strings take single quotes");
    bool negative = !take(self, '+') && take(self, '-');
    if (!is_digit(self->text[self->at]))
        return REFUSE(self, start,
                      "expected a key: a name, a string or an integer, with no blanks");
    return scan_integer(self, key) && (!negative || scanner_negate(self, start, key));
}

static bool scan_step(filter_scanner *self, filter_step *step) {
    if (take(self, '.')) return scan_dotted_step(self, step);
    if (take(self, '(')) {
        step->kind = STEP_KEY;
        return scan_key(self, &step->argument) &&
               (take(self, ')') || REFUSE(self, self->at, "expected ) right after the key"));
    }
    if (take(self, '[')) {
        step->kind = STEP_INDEX;
        if (!is_digit(self->text[self->at]))
            return REFUSE(self, self->at,
                          "expected an index in digits, as in [0]; a map is read with (key)");
        return scan_integer(self, &step->argument) &&
               (take(self, ']') || REFUSE(self, self->at, "expected ] right after the index"));
    }
    step->kind = STEP_NAME;
    return scan_name(self, &step->argument);
}

static bool scan_path(filter_scanner *self, filter_token *token) {
    token->kind = TOKEN_PATH;
    self->at++;
    for (filter_step *last = NULL;;) {
        const char *next = self->text + self->at;
        if (*next != '.' && *next != '[' && *next != '(' && (last || !starts_name(next)))
            return true;
        if (last && last->kind >= STEP_LENGTH)
            return REFUSE(self, self->at, "a path ends at %s",
                          position_quote(self->text, last->start, last->end).text);
        filter_step *step = scanner_allocate(self, sizeof *step);
        if (!step) return false;
        step->start = self->at;
        if (!scan_step(self, step)) return false;
        step->end = self->at;
        *(last ? &last->next : &token->steps) = step;
        last = step;
    }
}

/* A backslash stays part of the text that is compared, so an escaped name is never a keyword. */
static bool scan_word(filter_scanner *self, filter_token *token) {
    token->kind = TOKEN_NAME;
    if (!scan_name(self, &token->value)) return false;
    if (has_read(self, token->start, "default"))
        return REFUSE(self, token->start, "the union form \"default\" " NO_UNIONS);
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        if (!has_read(self, token->start, keywords[i].text)) continue;
        token->kind = keywords[i].kind;
        token->value = value_boolean(keywords[i].truth);
    }
    return true;
}

static bool scan_symbol(filter_scanner *self, filter_token *token) {
    for (const struct symbol *each = symbols; each < symbols + COUNT_OF(symbols); each++) {
        size_t length = strlen(each->text);
        if (strncmp(self->text + self->at, each->text, length) != 0) continue;
        if (each->hint)
            return REFUSE(self, self->at, "unexpected \"%s\"; %s", each->text, each->hint);
        token->kind = each->kind;
        token->holds_for = each->holds_for;
        self->at += (unsigned)length;
        return true;
    }
    return REFUSE(self, self->at, "unexpected \"%s\"",
                  position_quote(self->text, self->at, position_after(self->text, self->at)).text);
}

static bool scan_token(filter_scanner *self, filter_token *token) {
    const char *next = self->text + self->at;
    if (!*next) return true;
    if (*next == '$') return scan_path(self, token);
    if (starts_name(next)) return scan_word(self, token);
    if (is_digit(next[*next == '.'])) {
        token->kind = TOKEN_NUMBER;
        return scan_number(self, &token->value);
    }
    if (*next == '\'') {
        token->kind = TOKEN_LITERAL;
        return scan_string(self, &token->value);
    }
    if (*next == '"') return REFUSE(self, self->at, "strings take single quotes, as in 'text'");
    return scan_symbol(self, token);
}

bool scanner_advance(filter_scanner *self) {
    self->at += (unsigned)strspn(self->text + self->at, " \t\n\v\f\r");
    self->previous = self->token;
    self->token = (filter_token){.kind = TOKEN_END, .start = self->at};
    if (!scan_token(self, &self->token)) return false;
    self->token.end = self->at;
    return true;
}
