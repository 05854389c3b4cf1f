// Two plugins whose code is the same, byte for byte.
#ifdef SECOND
__attribute__((noinline)) static void two(int *x) {
#pragma omp target map(tofrom: x[0:1]) // @two
  x[0]++;
}
void run(int *x) { two(x); }
#else
__attribute__((noinline)) static void one(int *y) {
#pragma omp target map(tofrom: y[0:1]) // @one
  y[0]++;
}
void run(int *y) { one(y); }
#endif
