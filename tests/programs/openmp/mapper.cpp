// A user-defined mapper, used from a template, on more elements than a short search covers.
#include <cstdio>

struct Vector {
  int length;
  double *data;
};
#pragma omp declare mapper(Vector v) map(v, v.data[0:v.length])

namespace solver {
template <typename T> struct Batch {
  static T total(Vector *vectors, int count) {
    T sum = 0;
#pragma omp target map(tofrom: vectors[0:count], sum) // @total
    sum = vectors[0].data[0] += 1;
    return sum;
  }
};
} // namespace solver

int main() {
  static Vector vectors[300];
  for (Vector &vector : vectors) vector = {10, new double[10]()};
  Vector hot = vectors[0], cold = {5, new double[5]()};
#pragma omp target map(to: cold) map(tofrom: hot) // @pair
  hot.data[1] = cold.data[0];
  std::printf("%g\n", solver::Batch<double>::total(vectors, 1));
  std::printf("%g\n", solver::Batch<double>::total(vectors, 300));
}
