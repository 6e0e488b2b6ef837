/* Counts the elements of a list or the distinct keys of a map.
 *
 * A key may be on the wire several times, and the stack cannot remember them all. So they go
 * through a sieve (a Bloom filter): one that it has not seen is certainly new, and only the few
 * others, the suspects, are remembered exactly. Each of these is counted too, and a second pass
 * takes back the suspects that had also passed as new. When there are too many suspects, the keys
 * are split by their hash into shares that are counted one after another. That is quadratic, so a
 * huge map gets room on the heap for a single share, if there is any. */
#include "ncservice/filter/length.h"

#include <stdlib.h>

#include "base/macros.h"

enum { STACK_SLOTS = 4096, MOST_KEYS_ON_STACK = 32 * STACK_SLOTS, MOST_SHARE_BITS = 24 };

/* Beside reading the key: its place in a large sieve is seldom in the cache. */
enum { STEPS_TO_SIFT = 4 };

typedef struct key_counter {
    const body_view *view;
    const model_field *field;
    uint64_t salt;
    unsigned share_bits; /* there are 2^share_bits shares */
    uint64_t share;      /* the one being counted */
    size_t slots;        /* a power of two: the length of the two arrays */
    size_t suspect_count;
    uint64_t count; /* of the share, without the zero key */
    bool has_zero;  /* 0 or "", which cannot be told from an empty slot */
    uint64_t *sieve;
    uint64_t *suspects; /* packed keys, by open addressing */
} key_counter;

static uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    return bits ^ bits >> 32;
}

/* A number's own bits, or where in the view a string is and its size. */
static uint64_t pack(const key_counter *self, const filter_value *key) {
    if (key->kind != VALUE_STRING) return key->negative ? -key->magnitude : key->magnitude;
    if (!key->size) return 0;
    return (uint64_t)((const uint8_t *)key->text - self->view->start) << 32 | key->size;
}

static uint64_t hash_key(const key_counter *self, const filter_value *key) {
    if (key->kind != VALUE_STRING) return mix(self->salt ^ pack(self, key));
    uint64_t hash = mix(self->salt ^ key->size);
    for (size_t at = 0; at < key->size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, key->text + at, MIN(sizeof word, key->size - at));
        hash = mix(hash ^ word);
    }
    return hash;
}

/* Adds the hash, and returns whether the sieve can tell that it is new. */
static bool sift(key_counter *self, uint64_t hash) {
    uint64_t *word = &self->sieve[hash & (self->slots - 1)], one = 1, bits = mix(hash);
    uint64_t marks = one << (bits & 63) | one << (bits >> 6 & 63) | one << (bits >> 12 & 63);
    bool fresh = (*word & marks) != marks;
    *word |= marks;
    return fresh;
}

/* The slot that holds the key, or else the empty one where it belongs. */
static uint64_t *find_suspect(key_counter *self, const filter_value *key, uint64_t hash) {
    uint64_t packed = pack(self, key);
    for (;; hash++) {
        uint64_t *slot = &self->suspects[hash & (self->slots - 1)];
        if (!*slot || *slot == packed) return slot;
        if (key->kind == VALUE_STRING && (uint32_t)*slot == key->size &&
            memcmp(self->view->start + (*slot >> 32), key->text, key->size) == 0)
            return slot;
    }
}

/* False if the share has too many suspects. The bytes are known to be sound. */
static bool pass_over_share(key_counter *self, bool second) {
    memset(self->sieve, 0, self->slots * sizeof *self->sieve);
    body_list list;
    body_list_open(&list, self->view, self->field);
    for (filter_value key; filter_next_member(&list, &key) == BODY_FOUND;) {
        if (!pack(self, &key)) {
            self->has_zero = true;
            continue;
        }
        uint64_t hash = hash_key(self, &key);
        if (hash >> 32 >> (32 - self->share_bits) != self->share) continue;
        body_work_add(self->view->work, STEPS_TO_SIFT);
        bool fresh = sift(self, hash);
        if (second) {
            self->count -= fresh && *find_suspect(self, &key, hash);
        } else if (fresh) {
            self->count++;
        } else {
            uint64_t *slot = find_suspect(self, &key, hash);
            if (*slot) continue;
            if (++self->suspect_count > self->slots / 4 * 3) return false;
            *slot = pack(self, &key);
            self->count++;
        }
    }
    return true;
}

static bool count_shares(key_counter *self, uint64_t *count) {
    for (*count = 0; self->share >> self->share_bits == 0;) {
        if (body_work_is_over_limit(self->view->work)) return false;
        memset(self->suspects, 0, self->slots * sizeof *self->suspects);
        self->count = self->suspect_count = 0;
        if (pass_over_share(self, false)) {
            if (self->suspect_count) pass_over_share(self, true);
            *count += self->count;
            self->share++;
        } else {
            if (++self->share_bits > MOST_SHARE_BITS) return false;
            self->share *= 2;
        }
    }
    *count += self->has_zero;
    return true;
}

/* Not inlined, so that only this case pays for the large frame. `count` comes in as the number of
 * entries. */
__attribute__((noinline)) static bool count_keys(const body_view *view, const model_field *field,
                                                 uint64_t *count) {
    if ((uint64_t)(view->end - view->start) > UINT32_MAX) return false;
    uint64_t stack[2 * STACK_SLOTS]; /* cleared only as far as it is used */
    key_counter self = {.view = view, .field = field, .slots = 4};
    /* The addresses are not known to a sender, who could otherwise choose keys that collide. */
    self.salt = mix((uintptr_t)&self) ^ (uintptr_t)view->start;
    /* Little more than half the entries can be suspects, so these slots take them all. */
    while (self.slots < *count) self.slots *= 2;
    uint64_t *heap = *count > MOST_KEYS_ON_STACK ? malloc(2 * self.slots * sizeof *heap) : NULL;
    if (!heap) self.slots = MIN(2 * self.slots, STACK_SLOTS);
    self.sieve = heap ? heap : stack;
    self.suspects = self.sieve + self.slots;
    bool counted = count_shares(&self, count);
    free(heap);
    return counted;
}

bool filter_count(const body_view *view, const model_field *field, uint64_t *count) {
    body_list list;
    body_list_open(&list, view, field);
    filter_value member, previous = {0};
    bool distinct = true;
    body_result result;
    for (*count = 0; (result = filter_next_member(&list, &member)) == BODY_FOUND; ++*count) {
        if (field->map && distinct && *count)
            distinct = value_compare(&previous, &member, NULL) == ORDER_LESS;
        previous = member;
    }
    return result == BODY_MISSING && (distinct || count_keys(view, field, count));
}
