/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "table.h"

#include "csvwrite.h"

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

void table_add_rounded_row(Table *table, const double *values) {
  for (guint i = 0; i < table->width; i++) {
    csv_append_rounded(table->text, values[i]);
    g_string_append_c(table->text, i + 1 < table->width ? ',' : '\n');
  }
  output_append(table->output, table->text, FALSE);
}

void table_finish(Table *table) {
  output_append(table->output, table->text, TRUE);
  g_string_free(table->text, TRUE);
  g_free(table);
}
