// Loads a program's `main` by a relative path, and changes directory before calling it.
#include <dlfcn.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int (*other)(void) = dlsym(dlopen(argv[1], RTLD_NOW), "main");
  return chdir("/") || other();
}
