/* Names and quotes a position in a filter's text, for error messages. */
#include "ncservice/filter/position.h"

#include <stdio.h>
#include <string.h>
#include <unistr.h>

/* A byte that is not UTF-8 counts as a character. */
unsigned position_after(const char *text, unsigned at) {
    int length = u8_strmblen((const uint8_t *)text + at);
    return at + (length > 0 ? (unsigned)length : 1);
}

position_text position_name(const char *text, unsigned at) {
    unsigned line = 1, column = 1;
    for (unsigned next = 0; next < at; next = position_after(text, next)) {
        line += text[next] == '\n';
        column = text[next] == '\n' ? 1 : column + 1;
    }
    const char *newline = strchr(text, '\n');
    position_text place;
    if (line > 1 || (newline && newline[1]))
        snprintf(place.text, sizeof place.text, "line %u, column %u", line, column);
    else
        snprintf(place.text, sizeof place.text, "column %u", column);
    return place;
}

position_text position_quote(const char *text, unsigned start, unsigned end) {
    position_text quote;
    unsigned cut = start;
    while (cut < end && position_after(text, cut) - start <= sizeof quote.text - sizeof "...")
        cut = position_after(text, cut);
    snprintf(quote.text, sizeof quote.text, "%.*s%s", (int)(cut - start), text + start,
             cut < end ? "..." : "");
    return quote;
}
