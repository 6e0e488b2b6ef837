/* The heap, against a search through all the items. */
#include "tests/unit/unit.h"

#include "base/heap.h"
#include "base/macros.h"

typedef struct item {
    heap_node node;
    uint32_t key;
    bool inside;
} item;

static item *item_of(const heap_node *node) {
    return OWNER_OF(node, item, node);
}

static bool smaller(const heap_node *one, const heap_node *other) {
    return item_of(one)->key < item_of(other)->key;
}

static uint32_t next_random(uint32_t *seed) {
    *seed = *seed * 1664525 + 1013904223;
    return *seed >> 16;
}

static void removing_a_node_that_is_in_no_heap_does_nothing(void **state) {
    (void)state;
    heap items = {.before = smaller};
    item inside = {.key = 2}, outside = {.key = 1};
    heap_add(&items, &inside.node);
    heap_remove(&items, &outside.node);
    assert_ptr_equal(items.top, &inside.node);
    heap_remove(&items, &inside.node);
    heap_remove(&items, &inside.node);
    assert_null(items.top);
    assert_false(heap_is_linked(&inside.node));
}

static void the_top_is_the_least_after_any_adds_and_removals(void **state) {
    (void)state;
    heap items = {.before = smaller};
    item all[100] = {0};
    uint32_t seed = 1;
    for (int step = 0; step < 20000; step++) {
        item *chosen = &all[next_random(&seed) % COUNT_OF(all)];
        if (items.top && next_random(&seed) % 4 == 0) chosen = item_of(items.top);
        if (chosen->inside) {
            heap_remove(&items, &chosen->node);
        } else {
            chosen->key = next_random(&seed) % 50;
            heap_add(&items, &chosen->node);
        }
        chosen->inside = !chosen->inside;

        uint32_t least = UINT32_MAX;
        for (size_t i = 0; i < COUNT_OF(all); i++) {
            assert_int_equal(heap_is_linked(&all[i].node), all[i].inside);
            if (all[i].inside) least = MIN(least, all[i].key);
        }
        assert_int_equal(items.top ? item_of(items.top)->key : UINT32_MAX, least);
    }
}

/* Adding in order makes the widest heap, and in reverse the deepest: neither may use up the stack.
 */
static void a_large_heap_drains_in_order(void **state) {
    (void)state;
    enum { COUNT = 300000 };
    static item all[COUNT];
    for (int reversed = 0; reversed < 2; reversed++) {
        heap items = {.before = smaller};
        for (uint32_t i = 0; i < COUNT; i++) {
            all[i].key = reversed ? COUNT - 1 - i : i;
            heap_add(&items, &all[i].node);
        }
        uint32_t drained = 0;
        for (; items.top; heap_remove(&items, items.top))
            assert_int_equal(item_of(items.top)->key, drained++);
        assert_int_equal(drained, COUNT);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(removing_a_node_that_is_in_no_heap_does_nothing),
        cmocka_unit_test(the_top_is_the_least_after_any_adds_and_removals),
        cmocka_unit_test(a_large_heap_drains_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
