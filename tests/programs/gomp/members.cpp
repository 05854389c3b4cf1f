// Data that is reached through `this`, a reference and a lambda.
#include <vector>

namespace demo {
struct Field {
  double *values;
  int n;
  __attribute__((noinline)) void enter() {
#pragma omp target enter data map(to: values[0:n]) // @this
  }
};

template <typename T> __attribute__((noinline)) void scale(T (&array)[5000]) {
#pragma omp target map(array) // @reference
  array[0] *= 2;
}
} // namespace demo

int main() {
  std::vector<double> storage(5000);
  demo::Field{storage.data(), 5000}.enter();
  float array[5000] = {};
  demo::scale(array);
  [](double *data) {
#pragma omp target map(data[0:100]) // @lambda
    data[0] = 1;
  }(storage.data());
}
