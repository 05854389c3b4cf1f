// Plays what `programs/gpu/capture.c` saved from a real GPU through the test doubles, at its pace.
#include "double.h"
#include <stdio.h>
#include <string.h>

static struct record {
  unsigned correlation;
  size_t size;
  char symbol[512];
  uint64_t words[64];
} records[256];

int main(int argc, char **argv) {
  FILE *fixture = fopen(argv[1], "r");
  char line[2048], text[1024];
  struct record *last = records;
  while (fgets(line, sizeof line, fixture)) {
    if (sscanf(line, "record %*s %u %*u %*u %511s %1023s", &last->correlation, last->symbol, text) != 3) continue;
    while (sscanf(text + 2 * last->size, "%2hhx", (uint8_t *)last->words + last->size) == 1) last->size++;
    if (*last->symbol != '-') ((CUpti_ActivityKernel9 *)last->words)->name = last->symbol;
    last++;
  }

  cuInit(0);
  rewind(fixture);
  // No step is shorter than it was, so that each record still fits between its call and its wait.
  uint64_t then = 0, now = 0, entered, returned, argument, result;
  unsigned correlation;
  while (fgets(line, sizeof line, fixture)) {
    if (sscanf(line, "call %s %u %lu %lu %lu", text, &correlation, &entered, &returned, &argument) != 5) continue;
    int allocates = strstr(text, "Alloc") != NULL;
    uint64_t params[] = {allocates ? (uint64_t)&result : argument, argument, 1, 0};
    result = (uint64_t)correlation << 32;
    while (then && double_now() < now + entered - then) {}
    double_hooks.call(text, CUPTI_API_ENTER, correlation, params, CUDA_SUCCESS);
    now = double_now();
    for (struct record *record = records; record < last; record++) {
      if (record->correlation != correlation) continue;
      record->words[2] += now - entered, record->words[3] += now - entered;
      double_hooks.work(record->words, record->size);
    }
    while (double_now() < now + returned - entered) {}
    double_hooks.call(text, CUPTI_API_EXIT, correlation, params, CUDA_SUCCESS);
    now = double_now(), then = returned;
  }
}
