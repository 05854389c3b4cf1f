// Loads halo.c as Python loads mpi4py.
#include <dlfcn.h>

int main(int argc, char **argv) { return ((int (*)(int))dlsym(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), "halo"))(1); }
