/* Loads the OpenCL library, makes a call and unloads it, three times over. */
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
  for (int round = 0; round < 3; round++) {
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW);
    int (*get_platforms)(unsigned, void *, unsigned *) = dlsym(library, "clGetPlatformIDs");
    unsigned count = 0;
    int status = get_platforms(0, NULL, &count);
    printf("%d %u %d\n", status, count, dlclose(library));
  }
  return 0;
}
