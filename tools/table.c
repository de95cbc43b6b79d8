/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "table.h"

#include "csvwrite.h"

#include <math.h>

#define STEPS_PER_UNIT 1000000000 /* of a rounded value */

struct Table {
  const Output *output;
  guint width;
  GString *text;
};

Table *table_create(const Output *output, GPtrArray *names) {
  Table *table = g_new(Table, 1);
  *table = (Table){output, names->len, g_string_new(NULL)};
  g_ptr_array_add(names, NULL);
  g_auto(GStrv) list = (GStrv)g_ptr_array_free(names, FALSE);
  csv_append_header(table->text, (const char *const *)list);
  return table;
}

void table_add_row(Table *table, const double *values) {
  csv_append_row(table->text, values, table->width);
  output_append(table->output, table->text, FALSE);
}

static void append_digits(GString *text, gint64 whole) {
  gint64 place = 1;
  while (10 * place <= whole)
    place *= 10;
  for (; place > 1; place /= 10)
    g_string_append_c(text, (char)('0' + whole / place % 10));
  g_string_append_c(text, (char)('0' + whole % 10));
}

static void append_rounded(GString *text, double value) {
  gint64 steps = llrint(fabs(value) * STEPS_PER_UNIT);
  if (value < 0)
    g_string_append_c(text, '-');
  append_digits(text, steps / STEPS_PER_UNIT);
  if (steps % STEPS_PER_UNIT)
    g_string_append_c(text, '.');
  while ((steps = steps % STEPS_PER_UNIT * 10) > 0)
    append_digits(text, steps / STEPS_PER_UNIT);
}

void table_add_rounded_row(Table *table, const double *values) {
  for (guint i = 0; i < table->width; i++) {
    if (isnan(values[i]))
      g_string_append(table->text, "NaN");
    else
      append_rounded(table->text, values[i]);
    g_string_append_c(table->text, i + 1 < table->width ? ',' : '\n');
  }
  output_append(table->output, table->text, FALSE);
}

void table_finish(Table *table) {
  output_append(table->output, table->text, TRUE);
  g_string_free(table->text, TRUE);
  g_free(table);
}
