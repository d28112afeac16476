// The least that a tracer does for a call if a kill is to lose nothing: it reads the counter twice, and writes 36 bytes
// to a mapped file, which it gets from the kernel a segment at a time. For one thread.
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <x86intrin.h>

enum { SEGMENT = 4 << 20 };

typedef struct __attribute__((packed)) {
    uint64_t start, end;
    uint32_t arguments[5];
} Record;

static Record *segment, *next_record;

static inline Record *new_record(void) {
    if (!segment || next_record == segment + SEGMENT / sizeof *segment) {
        char name[] = "floor-XXXXXX";
        int file = mkstemp(name);
        if (segment) munmap(segment, SEGMENT);
        if (posix_fallocate(file, 0, SEGMENT)) abort();
        next_record = segment = mmap(NULL, SEGMENT, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        madvise(segment, SEGMENT, MADV_HUGEPAGE), madvise(segment, SEGMENT, MADV_POPULATE_WRITE), close(file);
    }
    return next_record++;
}

#define RECORD(call)                        \
    do {                                    \
        Record *record = new_record();      \
        record->start = __rdtsc();          \
        call;                               \
        record->end = __rdtsc();            \
    } while (0)
