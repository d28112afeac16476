/* ROCTX with no profiler behind it. */
static __thread int depth;
static unsigned long ranges;

void roctxMarkA(const char *name) {}
int roctxRangePushA(const char *name) { return depth++; }
int roctxRangePop(void) { return depth ? --depth : -1; }
unsigned long roctxRangeStartA(const char *name) { return ++ranges; }
void roctxRangeStop(unsigned long range) {}
