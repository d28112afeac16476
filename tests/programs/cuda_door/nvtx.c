/* Loads a tool as NVTX's headers do, and marks ranges in each way. */
#include "start.h"
#include <pthread.h>
#include <wchar.h>

enum { CORE = 1, DOMAINS = 5, FUNCTIONS = 16 };
static void *functions[6][FUNCTIONS];

typedef struct {
    unsigned short version, size;
    int category, color_type, color, payload_type, reserved;
    long payload;
    int message_type;
    const void *message;
} Attributes;

static int module_table(int module, void ****table, unsigned *length) {
    static void **slots[6][FUNCTIONS];
    for (int index = 1; index < FUNCTIONS; index++) slots[module][index] = &functions[module][index];
    return *table = slots[module], *length = FUNCTIONS, 1;
}

static const void *export_table(unsigned id) {
    static struct { size_t size; void *module_table; } callbacks = {sizeof callbacks, module_table};
    return id == 1 ? &callbacks : NULL;
}

int main(void) {
    start();
    int (*initialise)(void *) = dlsym(dlopen(getenv("NVTX_INJECTION64_PATH"), RTLD_LAZY), "InitializeInjectionNvtx2");
    if (!initialise || !initialise(export_table)) return puts("no tool"), 0;
    int (*push)(const char *) = functions[CORE][9], (*push_wide)(const wchar_t *) = functions[CORE][10], (*pop)(void) = functions[CORE][11];
    int (*push_in)(void *, Attributes *) = functions[DOMAINS][4], (*pop_in)(void *) = functions[DOMAINS][5];
    void *(*range_start)(const char *) = functions[CORE][5], *(*range_end)(void *) = functions[CORE][7];
    void *(*create_domain)(const char *) = functions[DOMAINS][12], *(*register_text)(void *, const char *) = functions[DOMAINS][10];
    void (*mark)(const char *) = functions[CORE][2];

    void *domain = create_domain("library"), *anywhere = range_start("across threads");
    printf("%d", push("step \"1\""));
    printf(" %d", push_in(domain, &(Attributes){3, sizeof(Attributes), .message_type = 3, .message = register_text(domain, "gemm")}));
    printf(" %d", push_wide(L"wide \u00e9"));
    check(cuCtxSynchronize());
    mark("here");
    printf(" %d", pop());
    printf(" %d", pop_in(domain));
    printf(" %d", pop());
    printf(" %d\n", pop());
    pthread_t thread;
    pthread_create(&thread, NULL, range_end, anywhere);
    pthread_join(thread, NULL);
}
