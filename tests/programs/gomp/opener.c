// Has no OpenMP of its own. Opens a library, and uses its wrappers if it has them.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  void *library = NULL;
  for (int i = 1; i < argc; i++)
    if (!(library = dlopen(argv[i], RTLD_NOW))) return 1;
  void *(*allocate)(long) = dlsym(library, "allocate");
  int (*send)(void *, void *, long) = dlsym(library, "send_to");
  char data[400] = {1};
  if (allocate) printf("%d\n", send(allocate(sizeof data), data, sizeof data));
}
