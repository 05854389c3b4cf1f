// Links no OpenCL. Says whether any is to be found, and runs the `main` of each library that it is given.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **words) {
  printf("%d\n", dlsym(RTLD_DEFAULT, "clGetPlatformIDs") || dlsym(RTLD_DEFAULT, "clEnqueueNDRangeKernel"));
  for (int i = 1; i < count; i++) {
    void *library = dlopen(words[i], RTLD_NOW | RTLD_LOCAL);
    int (*run)(int, char **) = dlsym(library, "main");
    if (run) run(1, words);
    dlclose(library);
  }
}
