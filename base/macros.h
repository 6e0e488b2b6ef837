/* Small macros that every part uses. */
#ifndef BASE_MACROS_H
#define BASE_MACROS_H

#include <stddef.h>

/* The C library's MIN and MAX evaluate an argument twice. Its header is read here, and its include
 * guard then keeps any later one from bringing them back. */
#include <sys/param.h>
#undef MIN
#undef MAX

/* Each evaluates its arguments once, from the left, and has the type that ?: would give. None is a
 * constant expression. COMPARE gives -1, 0 or 1, as qsort wants. */
#define MIN(one, other) EVALUATE_ONCE(LESSER_OF, one, other, __COUNTER__)
#define MAX(one, other) EVALUATE_ONCE(GREATER_OF, one, other, __COUNTER__)
#define COMPARE(one, other) EVALUATE_ONCE(ORDER_OF, one, other, __COUNTER__)

#define LESSER_OF(one, other) ((one) < (other) ? (one) : (other))
#define GREATER_OF(one, other) ((one) > (other) ? (one) : (other))
#define ORDER_OF(one, other) (((one) > (other)) - ((one) < (other)))

/* The number keeps the variables of nested uses apart. The branch that is never taken lets the
 * compiler warn of a signed argument beside an unsigned one. */
#define EVALUATE_ONCE(formula, one, other, number) EVALUATE_NUMBERED(formula, one, other, number)
#define EVALUATE_NUMBERED(formula, one, other, number)                                             \
    __extension__({                                                                                \
        if (0) (void)((one) < (other));                                                            \
        __typeof__(1 ? (one) : (other)) one_##number = (one), other_##number = (other);            \
        formula(one_##number, other_##number);                                                     \
    })

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The struct of `type` whose `field` is at `pointer`. */
#define OWNER_OF(pointer, type, field) ((type *)(void *)((char *)(pointer)-offsetof(type, field)))

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

#endif
