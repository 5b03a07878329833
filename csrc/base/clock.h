#ifndef FSVM_BASE_CLOCK_H
#define FSVM_BASE_CLOCK_H

/* Seconds since some fixed moment. Never goes back. */
double fsvm_clock_now(void);

/* Gives up the processor for the shortest while that the system offers. */
void fsvm_clock_nap(void);

/* About what it costs to sleep and be woken. A longer spin takes shared cores from other work. */
#define FSVM_SPIN_SECONDS 50e-6

#endif
