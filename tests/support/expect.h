/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A small TAP runner for the library's tests, which must also build where only libc exists. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef struct {
  const char *name;
  void (*run)(void);
} test_case;

#define TEST_CASE(function)                                                                        \
  { #function, function }

/* Runs the cases, or only those whose name contains argv[1]. Returns the exit status. */
int run_tests(const test_case *cases, size_t count, int argc, char **argv);

/* Fails the running case with a printf message unless the condition holds, and carries on. */
#define EXPECT(condition, ...) expect_at(__FILE__, __LINE__, (condition), __VA_ARGS__)
bool expect_at(const char *file, int line, bool holds, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Prints a measured figure as a TAP comment. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Marks the running case as skipped. The caller then returns. */
void skip_test(const char *reason);

/* Zeroed memory; exits if there is none. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
