#ifdef SECOND
void second(int *x) {
#pragma omp target map(tofrom: x[0:2]) // @second
  x[0]++;
}
void run(int *x) { second(x); }
#else
void first(int *y) {
#pragma omp target map(tofrom: y[0:1]) // @first
  y[0]++;
}
void run(int *y) { first(y); }
#endif
