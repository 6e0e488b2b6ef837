/* Names and quotes a position in a filter's text, for error messages. */
#ifndef FILTER_POSITION_H
#define FILTER_POSITION_H

/* Returned by value, so that it can stand in an argument list. */
typedef struct position_text {
    char text[84];
} position_text;

/* "column 7" or "line 2, column 7", for an offset in bytes. */
position_text position_name(const char *text, unsigned at);

/* The text between two offsets, or if that is long its beginning and "...". */
position_text position_quote(const char *text, unsigned start, unsigned end);

/* The offset after the character that starts at `at`. */
unsigned position_after(const char *text, unsigned at);

#endif
