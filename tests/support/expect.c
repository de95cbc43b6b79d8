/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "expect.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool failed;
static const char *skip_reason;

int run_tests(const test_case *cases, size_t count, int argc, char **argv) {
  size_t ran = 0;
  bool any_failed = false;
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (size_t i = 0; i < count; i++) {
    if (argc > 1 && !strstr(cases[i].name, argv[1]))
      continue;
    failed = false;
    skip_reason = NULL;
    cases[i].run();
    any_failed |= failed;
    printf("%s %zu - %s%s%s\n", failed ? "not ok" : "ok", ++ran, cases[i].name,
           skip_reason ? " # SKIP " : "", skip_reason ? skip_reason : "");
  }
  printf("1..%zu\n", ran);
  return any_failed || ran == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

bool expect_at(const char *file, int line, bool holds, const char *format, ...) {
  if (holds)
    return true;
  failed = true;
  va_list arguments;
  va_start(arguments, format);
  printf("# FAILED %s:%d: ", file, line);
  vprintf(format, arguments);
  putchar('\n');
  va_end(arguments);
  return false;
}

void note(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  printf("# ");
  vprintf(format, arguments);
  putchar('\n');
  va_end(arguments);
}

void skip_test(const char *reason) {
  skip_reason = reason;
}

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory) {
    puts("Bail out! Out of memory");
    exit(EXIT_FAILURE);
  }
  return memory;
}
