/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "util/fail.h"

#include <stdarg.h>
#include <stdio.h>

sysident_status si_fail(sysident_error *error, sysident_status status, const char *format, ...) {
  if (!error)
    return status;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
  error->status = status;
  return status;
}
