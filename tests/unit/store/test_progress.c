/* Which threads count as stalled. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "ncservice/store/progress.h"

typedef enum step { STEP_BEGIN, STEP_WRITE, STEP_END, STEP_EXIT } step;

typedef struct worker {
    progress marks;
    sem_t asked, done;
    step next;
    int file;
} worker;

static void *work(void *user) {
    worker *self = user;
    while (sem_wait(&self->asked) == 0 && self->next != STEP_EXIT) {
        if (self->next == STEP_BEGIN) progress_begin(&self->marks);
        if (self->next == STEP_WRITE) eventfd_write(self->file, 1);
        if (self->next == STEP_END) progress_end(&self->marks);
        sem_post(&self->done);
    }
    return NULL;
}

static void take(worker *self, step next) {
    self->next = next;
    sem_post(&self->asked);
    if (next != STEP_EXIT) sem_wait(&self->done);
}

static void only_work_without_a_step_or_a_write_is_a_stall(void **state) {
    (void)state;
    worker other = {.file = eventfd(0, 0)};
    sem_init(&other.asked, 0, 0);
    sem_init(&other.done, 0, 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, work, &other), 0);
    assert_int_equal(progress_stalled_for(&other.marks, 100), 0);

    take(&other, STEP_BEGIN);
    assert_int_equal(progress_stalled_for(&other.marks, 200), 0);
    assert_int_equal(progress_stalled_for(&other.marks, 300), 100);
    take(&other, STEP_BEGIN);
    assert_int_equal(progress_stalled_for(&other.marks, 400), 0);
    assert_int_equal(progress_stalled_for(&other.marks, 500), 100);
    take(&other, STEP_WRITE);
    bool kernel_counts = access("/proc/thread-self/io", R_OK) == 0;
    assert_int_equal(progress_stalled_for(&other.marks, 600), kernel_counts ? 0 : 200);
    take(&other, STEP_END);
    assert_int_equal(progress_stalled_for(&other.marks, 700), 0);
    assert_int_equal(progress_stalled_for(&other.marks, 800), 0);

    take(&other, STEP_EXIT);
    pthread_join(thread, NULL);
    close(other.file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_work_without_a_step_or_a_write_is_a_stall)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
