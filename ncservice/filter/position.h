/* Pointing at a part of a filter's text in a message. */
#ifndef FILTER_POSITION_H
#define FILTER_POSITION_H

/* Returned by value, so that it can stand in an argument list. */
typedef struct place_text {
    char text[84];
} place_text;

/* "column 7" or "line 2, column 7", for an offset in bytes. */
place_text place_name(const char *text, unsigned at);

/* The text between two offsets, or if that is long its beginning and "...". */
place_text place_quote(const char *text, unsigned start, unsigned end);

/* The offset after the character that starts at `at`. */
unsigned place_after(const char *text, unsigned at);

#endif
