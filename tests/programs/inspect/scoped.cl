// Valid as OpenCL C 3.0 and as C++ for OpenCL 2021. It uses clang's built-ins alone, so that no device library is needed.
#define ADD(cell, value, order, scope) __opencl_atomic_fetch_add(cell, value, memory_order_##order, memory_scope_##scope)

kernel void fitting(global atomic_int *total, int n) {
  local atomic_int bins[64];
  int before = ADD(bins + n, 1, relaxed, work_group);
  ADD(total + before, 1, relaxed, device);
}

kernel void too_wide(global int *out, int n) {
  local atomic_int bins[64];
  *out = ADD(bins + n, 1, relaxed, device); // @wide
}

kernel void too_strong(global atomic_int *total, int n) {
  ADD(total + n, 1, seq_cst, device); // @strong
}

kernel void whole_system(global atomic_long *total, global long *out) {
  *out = __opencl_atomic_fetch_max(total, 5, memory_order_acq_rel, memory_scope_all_svm_devices);
}

kernel void retries(global atomic_int *product, int factor) {
  int old = __opencl_atomic_load(product, memory_order_relaxed, memory_scope_device);
  while (!__opencl_atomic_compare_exchange_weak(product, &old, old * factor, memory_order_relaxed, memory_order_relaxed, memory_scope_device)) {} // @retry
}

kernel void once(global atomic_int *owner, global int *out, int id) {
  int nobody = 0;
  *out = __opencl_atomic_compare_exchange_strong(owner, &nobody, id, memory_order_relaxed, memory_order_relaxed, memory_scope_device);
}

__attribute__((noinline)) static void raise(global atomic_int *cell) { ADD(cell, 1, relaxed, device); }

kernel void caller(global atomic_int *cells, int n) { raise(cells + n); }

kernel __attribute__((reqd_work_group_size(256, 1, 1))) void tiled(global float4 *values, int n) {
  local struct { char tag; float4 value; } tile[1000];
  tile[n].value = values[0], tile[n].tag = n;
  values[1] = tile[n / 2].value + tile[n / 3].tag;
}

#ifdef __AMDGPU__
#define KEEP_ALIVE(N)                                                                \
  int id = __builtin_amdgcn_workitem_id_x();                                         \
  double kept[N];                                                                    \
  _Pragma("unroll") for (int i = 0; i < N; i++) kept[i] = values[id + 1024 * i];     \
  _Pragma("unroll") for (int i = 0; i < N; i++) values[id + 1024 * i] = kept[i] * kept[N - 1 - i]

kernel void hungry(global volatile double *values) { KEEP_ALIVE(40); }

kernel __attribute__((reqd_work_group_size(1024, 1, 1))) void spilling(global volatile double *values) { KEEP_ALIVE(72); }
#endif
