#include "kernel/terms/identity.h"

fsvm_argument fsvm_identity_argument(const fsvm_parameters *p)
{
    (void)p;
    return (fsvm_argument){1, 0};
}

void fsvm_identity_map(const fsvm_parameters *p, const fsvm_table *table, void *u, fsvm_index count)
{
    (void)p;
    (void)table;
    (void)u;
    (void)count;
}
