// A loader of a release that doesn't exist: `odd_loader MINOR` asks the forced adapter for version 0.MINOR
// of two tables that lie where no known release has them. It prints the second status and the adapters' count.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef int (*getter)(uint32_t, void **);
static void *tables[1024];

int main(int argc, char **argv) {
    void *adapter = dlopen(getenv("UR_ADAPTERS_FORCE_LOAD"), RTLD_LAZY);
    if (!adapter || argc < 2) return 1;
    ((getter)dlsym(adapter, "urGetAdapterProcAddrTable"))(atoi(argv[1]), tables);
    int status = ((getter)dlsym(adapter, "urGetBindlessImagesExpProcAddrTable"))(atoi(argv[1]), tables + 500);
    uint32_t count = 0;
    if (tables[0]) ((int (*)(uint32_t, void *, uint32_t *))tables[0])(0, NULL, &count);
    printf("status %d, %s\n", status, count ? "some adapters" : "no adapter");
}
