/* An operator's actions on channels and consumers: rule 14 of history.h. */
#ifndef TESTS_SOAK_STEERING_H
#define TESTS_SOAK_STEERING_H

/* Suspends, purges, resumes, kicks, stops a group and destroys, on channels picked at random. It
 * works through console.h. */
void steering_act(void);

#endif
