#ifndef FSVM_BASE_CLOCK_H
#define FSVM_BASE_CLOCK_H

/* Seconds since some fixed moment. Never goes back. */
double fsvm_clock_now(void);

/* Gives up the processor for the shortest while that the system offers. */
void fsvm_clock_nap(void);

#endif
