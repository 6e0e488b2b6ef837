/* A growing run of bytes. */
#include "tests/unit/unit.h"

#include <stdlib.h>

#include "base/buffer.h"

static void writes_add_up_and_are_handed_over(void **state) {
    (void)state;
    buffer out = {0};
    buffer_append(&out, "a\0b", 3);
    buffer_append(&out, NULL, 0);
    buffer_printf(&out, "%s=%d", "n", 42);
    char *text = NULL;
    size_t size = 0;
    assert_int_equal(buffer_finish(&out, &text, &size), NCS_OK);
    assert_int_equal(size, 7);
    assert_memory_equal(text, "a\0bn=42", 8);
    assert_null(out.data);
    assert_int_equal(out.size, 0);
    free(text);
}

static void an_empty_buffer_gives_an_empty_string(void **state) {
    (void)state;
    buffer out = {0};
    assert_non_null(buffer_extend(&out, 0));
    char *text = NULL;
    assert_int_equal(buffer_finish(&out, &text, NULL), NCS_OK);
    assert_string_equal(text, "");
    free(text);
}

static void growing_keeps_the_bytes_and_seldom_moves_them(void **state) {
    (void)state;
    enum { COUNT = 100000 };
    buffer out = {0};
    size_t growths = 0;
    for (size_t i = 0; i < COUNT; i++) {
        size_t capacity = out.capacity;
        buffer_append(&out, &(uint8_t){(uint8_t)(i % 251)}, 1);
        growths += out.capacity != capacity;
    }
    assert_int_equal(out.size, COUNT);
    assert_in_range(growths, 1, 20);
    for (size_t i = 0; i < COUNT; i++) assert_int_equal(out.data[i], i % 251);
    buffer_free(&out);
}

static void a_failure_is_remembered_until_the_end(void **state) {
    (void)state;
    buffer out = {0};
    buffer_append(&out, "ab", 2);
    assert_null(buffer_extend(&out, SIZE_MAX - 1));
    buffer_printf(&out, "dropped");
    assert_null(buffer_extend(&out, 1));
    assert_int_equal(out.size, 2);
    char *text = NULL;
    assert_int_equal(buffer_finish(&out, &text, NULL), NCS_NO_MEMORY);
    assert_null(text);

    assert_non_null(buffer_extend(&out, 1));
    buffer_free(&out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_add_up_and_are_handed_over),
        cmocka_unit_test(an_empty_buffer_gives_an_empty_string),
        cmocka_unit_test(growing_keeps_the_bytes_and_seldom_moves_them),
        cmocka_unit_test(a_failure_is_remembered_until_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
