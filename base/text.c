/* Users' text: checking it, showing it safely, and guessing what a misspelling meant. */
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistr.h>

#include "base/macros.h"

bool text_is_utf8(const char *text, size_t length) {
    return u8_check((const uint8_t *)text, length) == NULL;
}

void text_escape(char *out, size_t capacity, const char *text) {
    size_t used = 0;
    for (size_t left = strlen(text); left > 0;) {
        char piece[8];
        ucs4_t character = 0;
        int length = u8_mbtoucr(&character, (const uint8_t *)text, left);
        if (length < 0) {
            length = 1;
            snprintf(piece, sizeof piece, "\\x%02x", (unsigned char)*text);
        } else if (!text_is_unsafe(character)) {
            memcpy(piece, text, (size_t)length);
            piece[length] = '\0';
        } else if (character == '\n' || character == '\t' || character == '\r') {
            snprintf(piece, sizeof piece, "\\%c", "tn..r"[character - '\t']);
        } else {
            snprintf(piece, sizeof piece, character < 0x80 ? "\\x%02x" : "\\u%04x", character);
        }
        size_t size = strlen(piece);
        if (used + size >= capacity) break;
        memcpy(out + used, piece, size);
        used += size;
        text += length;
        left -= (size_t)length;
    }
    out[used] = '\0';
}

enum { LONGEST_WORD = 255 };

static size_t edit_distance(const char *one, const char *other, size_t other_length) {
    size_t row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= other_length; j++) row[j] = j;
    for (; *one; one++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= other_length; j++) {
            bool same = tolower((unsigned char)*one) == tolower((unsigned char)other[j - 1]);
            size_t cost = MIN(diagonal + !same, MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = cost;
        }
    }
    return row[other_length];
}

void spelling_offer(spelling *search, const char *candidate) {
    size_t length = strlen(candidate);
    if (length > LONGEST_WORD || strlen(search->word) > LONGEST_WORD) return;
    size_t distance = edit_distance(search->word, candidate, length);
    if (distance > 0 && distance >= MAX(length, strlen(search->word))) return; /* nothing shared */
    if (distance > MAX(2, length / 2) || (search->best && distance >= search->distance)) return;
    search->best = candidate;
    search->distance = distance;
}
