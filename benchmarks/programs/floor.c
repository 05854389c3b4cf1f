// The least that an OMPT tool can cost: empty callbacks or, with -DSTAMP, one timestamp in each.
#include <omp-tools.h>
#include <x86intrin.h>

static void callback(void) {
#ifdef STAMP
  volatile unsigned long long stamp = __rdtsc();
#endif
}

static int initialize(ompt_function_lookup_t lookup, int host, ompt_data_t *data) {
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
  set(ompt_callback_target_emi, callback);
  set(ompt_callback_target_data_op_emi, callback);
  set(ompt_callback_target_submit_emi, callback);
  return 1;
}

static void finalize(ompt_data_t *data) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize};
  return &tool;
}
