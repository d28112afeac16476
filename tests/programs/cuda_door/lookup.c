/* Reaches the driver as the CUDA runtime does: by dlopen of argv[1], then by cuGetProcAddress. */
#include "start.h"

static CUresult (*get_address)(const char *, void **, int, cuuint64_t);

static void *find(const char *name, int version, cuuint64_t flags) {
    void *address = NULL;
    get_address(name, &address, version, flags);
    return address;
}

int main(int argc, char **argv) {
    void *driver = dlopen(argv[1], RTLD_NOW);
    if (!driver) return puts("no driver"), 0;
    CUresult (*first)(const char *, void **, int, cuuint64_t, void *) = dlsym(driver, "cuGetProcAddress_v2");
    check(first("cuGetProcAddress", (void **)&get_address, 11030, 0, NULL));

    CUcontext old, new;
    CUdeviceptr memory;
    CUresult (*init)(unsigned) = find("cuInit", 2000, 0);
    CUresult (*create_v2)(CUcontext *, unsigned, CUdevice) = find("cuCtxCreate", 3020, 0);
    CUresult (*create_v4)(CUcontext *, void *, unsigned, CUdevice) = find("cuCtxCreate", 99000, 0);
    CUresult (*allocate)(CUdeviceptr *, size_t) = find("cuMemAlloc", 12000, 0);
    CUresult (*release)(CUdeviceptr) = find("cuMemFree", 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    CUresult (*set)(CUdeviceptr, unsigned char, size_t) = find("cuMemsetD8", 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    CUresult (*destroy)(CUcontext) = find("cuCtxDestroy", 12000, 0);
    check(init(0));
    check(create_v2(&old, 0, 0));
    check(create_v4(&new, NULL, 0, 0));
    CUresult allocated = allocate(&memory, 64);
    printf("allocated %d\n", allocated);
    if (!allocated) check(set(memory, 1, 64)), check(release(memory));
    check(destroy(new));
    check(destroy(old));

    CUresult (*future[2])(long, long, long, long, long, long, long, long, long *) = {dlsym(driver, "cuFutureFunction"), find("cuFutureFunction", 99000, 0)};
    for (int way = 0; way < 2; way++) {
        long sum = 0;
        check(future[way](1, 2, 3, 4, 5, 6, 7, 8, &sum));
        printf("future %ld\n", sum);
    }
    printf("logs %d, nonsense %d\n", !!find("cuLogsRegisterCallback", 13000, 0), !!find("cuNonsense", 13000, 0));
    Dl_info owner;
    dladdr(allocate, &owner);
    fprintf(stderr, "cuMemAlloc lies in %s\n", strrchr(owner.dli_fname, '/') + 1);
}
