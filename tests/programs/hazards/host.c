// Has no OpenMP itself, and loads each plugin named with RTLD_LOCAL, as Python does.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  int data[2] = {0};
  for (int i = 1; i < argc; i++) {
    void (*run)(int *) = dlsym(dlopen(argv[i], RTLD_NOW | RTLD_LOCAL), "run");
    run(data);
  }
  printf("%d\n", data[0]);
}
