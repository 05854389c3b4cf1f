// OpenCL's own atomic functions, which an offline compiler may leave as calls.
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

kernel void largest(local atomic_uint *most) { atomic_fetch_max_explicit(most, 7u, memory_order_relaxed, memory_scope_work_group); }

kernel void defaults(local atomic_long *least) { atomic_fetch_min(least, 7L); }

kernel void product(global atomic_float *product, float factor) {
  float old = 1;
  while (!atomic_compare_exchange_weak_explicit(product, &old, old * factor, memory_order_acq_rel, memory_order_relaxed, memory_scope_device)) {}
}

kernel void lock(global atomic_int *flag) {
  int open;
  do open = 0;
  while (!atomic_compare_exchange_strong_explicit(flag, &open, 1, memory_order_acquire, memory_order_relaxed, memory_scope_device));
}

kernel void older(global int *bits, local int *most) {
  atomic_xor(bits, 3);
  atomic_max(most, 3);
}
