/* Users' text: checking it, showing it safely, and guessing what a misspelling meant. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool text_is_utf8(const char *text, size_t length);

/* Whether a Unicode character must be escaped before it is shown: it is a control character, a line
 * separator, or a mark that reverses the text around it. */
static inline bool text_is_unsafe(uint32_t character) {
    return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

/* Copies `text` with control characters and invalid bytes written as \n, \x1b and the like, so that
 * it stays one inert line in a terminal or a log. Four times its length plus one always suffices;
 * in less it is cut between characters. Escaping twice changes nothing more. */
void text_escape(char *out, size_t capacity, const char *text);

/* Collects the candidate nearest to a misspelt word: start from {.word = word}, offer each
 * candidate, then read `best`, which is NULL if none came close. Letter case is ignored. */
typedef struct spelling {
    const char *word;
    const char *best;
    size_t distance;
} spelling;

void spelling_offer(spelling *search, const char *candidate);

#endif
