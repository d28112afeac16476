-DN=0x10 -D "MODE=(2 - 1)" -UOLD
#define AT(p, i) (p)[i]
#define JOIN(x, ...) x##_of(__VA_ARGS__, #x)
#if N % 8 || (N >> 4) != 1 && !defined OLD
#elif defined(cl_khr_fp64)
#include "more.h"
#else
#undef N
#endif
int get(global int *p, int on) { if (!on) return 0; return *p; }
kernel void k(global int *a, global int *b, int n) {
    size_t i = get_global_id(0); /* one */
    global int *const row = &a[i];
    for (int j = 0; j < n; j++) if (MODE / 1) AT(b, j) += row[j]; else continue;
    switch (n) { case 1: vstore4(vload4(0, a + 4), 0, b); }
    do { ((global char *)a)[3] = i < n ? get(a, n) : 'x'; } while (atomic_inc(&a[0]));
}
