// host [--close] PLUGIN...: has no runtime itself, and runs each plugin with RTLD_LOCAL, as Python does.
// With --close, the first stays and keeps the runtime. Each of the others must take the place of the last.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
  int closes = argc > 1 && !strcmp(argv[1], "--close"), value = 0;
  int (*last)(int) = NULL;
  for (int i = 1 + closes; i < argc; i++) {
    void *plugin = dlopen(argv[i], RTLD_NOW | (closes && i == 2 ? RTLD_GLOBAL : RTLD_LOCAL));
    int (*run)(int) = dlsym(plugin, "run");
    if (!plugin || (last && run != last)) return 1;
    value = run(value);
    if (closes && i > 2) dlclose(plugin), last = run;
  }
  printf("%d\n", value);
}
