// A test double of a GPU: a layer that gives PoCL's device memory of its own, and a clock that is
// an hour ahead and runs 0.1% fast.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

static cl_icd_dispatch below, ours;

static cl_int device_info(cl_device_id device, cl_device_info name, size_t room, void *value, size_t *size) {
  cl_int status = below.clGetDeviceInfo(device, name, room, value, size);
  if (value && name == CL_DEVICE_HOST_UNIFIED_MEMORY) *(cl_bool *)value = CL_FALSE;
  if (value && name == CL_DEVICE_TYPE) *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
  return status;
}

static cl_int profiling_info(cl_event event, cl_profiling_info name, size_t room, void *value, size_t *size) {
  cl_int status = below.clGetEventProfilingInfo(event, name, room, value, size);
  if (value && status == CL_SUCCESS) *(cl_ulong *)value += *(cl_ulong *)value / 1000 + 3600000000000;
  return status;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *value, size_t *size) {
  if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *our_entries, const cl_icd_dispatch **table) {
  below = *target;
  ours = (cl_icd_dispatch){.clGetDeviceInfo = device_info, .clGetEventProfilingInfo = profiling_info};
  *our_entries = sizeof ours / sizeof(void *);
  *table = &ours;
  return CL_SUCCESS;
}
