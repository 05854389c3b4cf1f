// As in Kokkos and RAJA, every kernel is on one line of a header.
template <class Body> void dispatch(int n, Body body) {
#pragma omp target teams distribute parallel for firstprivate(body) // @kernel
  for (int i = 0; i < n; i++) body(i);
}

template <class Body> void forall(int n, Body body) { dispatch(n, body); }
