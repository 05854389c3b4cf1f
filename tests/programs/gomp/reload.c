// Loads, runs and unloads each plugin in turn. They must come to lie at one address.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  int data[2] = {0};
  void (*first)(int *) = NULL;
  dlopen("libgomp.so.1", RTLD_NOW);
  for (int i = 1; i < argc; i++) {
    void *plugin = dlopen(argv[i], RTLD_NOW);
    void (*run)(int *) = dlsym(plugin, "run");
    // The first run may map more libraries.
    if (i == 2) first = run;
    if (i > 2 && run != first) return 1;
    run(data);
    dlclose(plugin);
  }
  printf("%d\n", data[0]);
}
