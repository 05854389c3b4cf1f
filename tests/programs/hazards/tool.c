// An OMPT tool that counts launches through the callback SUBMIT, and threads.
#include <omp-tools.h>
#include <stdio.h>

static int submits, threads;

static void on_submit(void) { submits++; }
static void on_thread(void) { threads++; }

static int initialize(ompt_function_lookup_t lookup, int host, ompt_data_t *data) {
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
  set(SUBMIT, on_submit);
  set(ompt_callback_thread_begin, on_thread);
  return data->value = 42;
}

static void finalize(ompt_data_t *data) { printf("%d submits, %d threads, data %lu\n", submits, threads, data->value); }

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize};
  return &tool;
}
