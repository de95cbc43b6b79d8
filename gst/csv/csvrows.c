/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Rows of bare separators and lines of words mean one thing between samples and another after the
 * last one, so they are only counted until a sample or the end shows which. */
#include "csvrows.h"

#include "csvsplit.h"

#include <math.h>
#include <string.h>

enum {
  BLOCK_VALUES = 8192,
  MAX_FOOTER_ROWS = 100,
};

/* The sink hears of a period that has moved by more than this part, whenever the rows double. */
#define PERIOD_TOLERANCE 1e-6

#define LENIENT_CURE "strict=false to read what is unreadable as NaN"

/* Each is given once. */
typedef enum {
  WARNED_UNREADABLE = 1 << 0,
  WARNED_BLANK = 1 << 1,
  WARNED_LEFT_OUT = 1 << 2,
  WARNED_FOOTER = 1 << 3,
  WARNED_TIME = 1 << 4,
  WARNED_SIGNALS = 1 << 5,
} Warning;

struct CsvRows {
  CsvLayout *layout;
  const CsvOptions *options;
  char *const *missing;
  const CsvSink *sink;
  CsvSplitter *splitter;
  gboolean watching; /* some column is watched */
  guint warned;
  guint64 previous_line;
  guint64 step; /* lines from the one before to this one; above 1 after blank ones */
  guint64 previous_step;
  guint64 held_rows; /* since the last sample */
  guint footer_rows; /* those of them that have words */
  guint64 footer_line;
  char *footer_text;
  guint64 timed_rows;
  double time;      /* of the last sample */
  double period;    /* as the sink knows it */
  int label_column; /* the first of text, or -1 */
  GString *label;   /* its cell in the last sample */
  guint stride;     /* the channels, and the time if that is one */
  double *frame;    /* [channels + 1] */
  double *block;    /* [capacity][stride] */
  gboolean discont; /* at the start of the block */
  gsize capacity;
  gsize filled;
};

static void describe(CsvRows *rows) {
  const CsvLayout *layout = rows->layout;
  rows->period = layout->time.period.mean;
  const CsvFormat format = {rows->stride, (const char *const *)layout->names, layout->time_name,
                            layout->time.unit > 0, rows->period};
  rows->sink->describe(&format, rows->sink->user_data);
}

CsvRows *csv_rows_new(CsvLayout *layout, const CsvOptions *options, char *const *missing,
                      const CsvSink *sink) {
  CsvRows *rows = g_new(CsvRows, 1);
  const guint stride = layout->channels + (options->emit_time ? 1 : 0);
  const gsize capacity = MAX(1, BLOCK_VALUES / stride);
  *rows = (CsvRows){.layout = layout,
                    .options = options,
                    .missing = missing,
                    .sink = sink,
                    .splitter = csv_splitter_new(layout->separator),
                    .previous_line = layout->first_line - 1,
                    .label_column = -1,
                    .label = g_string_new(NULL),
                    .stride = stride,
                    .frame = g_new(double, layout->channels + 1),
                    .block = g_new(double, capacity *stride),
                    .capacity = capacity};
  for (guint i = layout->width; i-- > 0;) {
    rows->watching |= layout->columns[i].watched;
    if (layout->columns[i].kind == CSV_TEXT)
      rows->label_column = (int)i;
  }
  rows->frame[layout->channels] = NAN;
  describe(rows);
  return rows;
}

void csv_rows_free(CsvRows *rows) {
  csv_layout_free(rows->layout);
  csv_splitter_free(rows->splitter);
  g_free(rows->footer_text);
  g_string_free(rows->label, TRUE);
  g_free(rows->frame);
  g_free(rows->block);
  g_free(rows);
}

gboolean csv_rows_flush(CsvRows *rows) {
  const gsize count = rows->filled;
  const gboolean discont = rows->discont;
  rows->filled = 0;
  rows->discont = FALSE;
  return count == 0 || rows->sink->frames(rows->block, count, discont, rows->sink->user_data);
}

/* NULL adds a frame of NaN. */
static gboolean add_frame(CsvRows *rows, const double *frame) {
  double *next = rows->block + rows->filled * rows->stride;
  for (guint i = 0; i < rows->stride; i++)
    next[i] = frame ? frame[i] : NAN;
  return ++rows->filled < rows->capacity || csv_rows_flush(rows);
}

/* Takes over `notice`. */
static void warn_once(CsvRows *rows, Warning warning, GError *notice) {
  if (!(rows->warned & warning))
    rows->sink->warn(notice->message, rows->sink->user_data);
  rows->warned |= warning;
  g_error_free(notice);
}

/* Takes over `fault`, which ends the reading or, with strict=false, is a warning. */
static gboolean tolerate(CsvRows *rows, GError *fault, GError **error) {
  if (rows->options->strict) {
    g_propagate_error(error, fault);
    return FALSE;
  }
  g_prefix_error(&fault, "Reading on, with NaN for this fault and any later one. ");
  warn_once(rows, WARNED_UNREADABLE, fault);
  return TRUE;
}

/* Settles what the mark in a number means. FALSE if its column does not tell. */
static gboolean apply_mark(const CsvLayout *layout, CsvColumn *column, CsvCell *cell) {
  if (!cell->mark || cell->mark == column->mark)
    return TRUE;
  if (!column->mark && (!cell->doubtful || cell->mark == layout->usual_mark)) {
    column->mark = cell->mark;
    return TRUE;
  }
  if (!cell->doubtful || !layout->groups)
    return FALSE;
  cell->value = round(cell->value * 1000);
  return TRUE;
}

static GError *explain_cell(const CsvRow *row, guint index, const CsvColumn *column,
                            const CsvCell *cell) {
  GError *fault = NULL;
  g_autofree char *text = csv_excerpt(row->cells[index]);
  if (cell->kind != CSV_NUMBER)
    csv_fail(&fault, row->line,
             "\"%s\" in column %s is not a number. Mend it, leave the column out with columns, "
             "list it in missing if it stands for no value, set first-line or last-line if the "
             "row is no sample, or set " LENIENT_CURE ".",
             text, column->label);
  else if (cell->doubtful)
    csv_fail(&fault, row->line,
             "the mark in \"%s\" in column %s may be decimal or group thousands. Set "
             "decimal=point or decimal=comma.",
             text, column->label);
  else
    csv_fail(&fault, row->line,
             "\"%s\" in column %s has another decimal mark than the column. Mend it, set decimal "
             "if the column was mistaken, or set " LENIENT_CURE ".",
             text, column->label);
  return fault;
}

static GError *explain_length(const CsvLayout *layout, const CsvRow *row) {
  GError *fault = NULL;
  csv_fail(&fault, row->line,
           "the row has %u cell%s, but the table has %u column%s. Mend it, set first-line or "
           "last-line if it is no sample, or set " LENIENT_CURE ".",
           row->count, row->count == 1 ? "" : "s", layout->width, layout->width == 1 ? "" : "s");
  return fault;
}

static gboolean has_right_length(const CsvLayout *layout, const CsvRow *row) {
  if (row->count <= layout->width)
    return row->count >= layout->least_cells;
  /* A remark at the end of an aligned row splits into words. */
  if (layout->separator == CSV_BLANKS && layout->columns[layout->width - 1].kind == CSV_TEXT)
    return TRUE;
  for (guint i = layout->width; i < row->count; i++)
    if (row->cells[i][0])
      return row->cells[i][0] == '#' && layout->separator == CSV_BLANKS;
  return TRUE;
}

/* Fills `frame`, with NaN for what is unreadable. Returns the first such fault, or NULL. */
static GError *read_frame(CsvRows *rows, const CsvRow *row) {
  CsvLayout *layout = rows->layout;
  const gboolean aligned = has_right_length(layout, row);
  GError *fault = NULL;
  for (guint i = 0; i < layout->channels; i++) {
    const guint index = layout->picks[i];
    CsvColumn *column = &layout->columns[index];
    CsvCell cell = csv_cell_read(index < row->count ? row->cells[index] : "", rows->missing);
    const gboolean readable =
        cell.kind == CSV_NUMBER ? apply_mark(layout, column, &cell) : cell.kind <= CSV_MISSING;
    rows->frame[i] = readable && aligned ? cell.value : NAN;
    if (!readable && !fault)
      fault = explain_cell(row, index, column, &cell);
  }
  return fault || aligned ? fault : explain_length(layout, row);
}

static gboolean is_empty(const CsvRow *row) {
  for (guint i = 0; i < row->count; i++)
    if (row->cells[i][0])
      return FALSE;
  return TRUE;
}

/* A row such as "Total,12" or "Samples,500", whose numbers would pass for a sample. */
static gboolean is_summary(const CsvRows *rows, const CsvRow *row) {
  const char *label = row->cells[0];
  const CsvKind expected = rows->layout->columns[0].kind;
  if (!g_ascii_isalpha(*label))
    return FALSE;
  /* Among labels, "min" or "mean" may well name a sample. */
  if (expected == CSV_TEXT)
    return g_ascii_strncasecmp(label, "total", strlen("total")) == 0 && csv_is_summary_label(label);
  if (csv_cell_read(label, rows->missing).kind != CSV_TEXT)
    return FALSE;
  const gboolean set_apart = rows->step > rows->previous_step;
  return set_apart || rows->footer_rows > 0 || csv_is_summary_label(label) ||
         (expected == CSV_STAMP && !strpbrk(label, "0123456789"));
}

/* A footer starts with a word, and is too short for a sample or has no value where one belongs. A
 * full row of words is more likely a sample that failed. */
static gboolean may_be_footer(const CsvRows *rows, const CsvRow *row) {
  const CsvLayout *layout = rows->layout;
  if (csv_cell_read(row->cells[0], rows->missing).kind != CSV_TEXT)
    return FALSE;
  if (rows->footer_rows > 0)
    return TRUE;
  guint values = 0;
  guint gaps = 0;
  for (guint i = 0; i < layout->width; i++) {
    const CsvKind kind = csv_cell_read(i < row->count ? row->cells[i] : "", rows->missing).kind;
    if (layout->columns[i].kind == CSV_NUMBER) {
      values += kind == CSV_NUMBER;
      gaps += kind == CSV_EMPTY;
    }
  }
  if (has_right_length(layout, row))
    return values == 0 && gaps > 0;
  return values == 0 || layout->columns[0].kind != CSV_TEXT;
}

static gboolean fail_footer(CsvRows *rows, GError **error) {
  GError *fault = NULL;
  csv_fail(&fault, rows->footer_line,
           "there is text in the middle of the numbers (\"%s\"). Start the line with \"# \", set "
           "first-line or last-line to read one part of the file, or set " LENIENT_CURE ".",
           rows->footer_text);
  rows->footer_rows = 0;
  return tolerate(rows, fault, error);
}

static gboolean hold_footer(CsvRows *rows, const CsvRow *row, const CsvLine *line, GError **error) {
  rows->held_rows++;
  if (rows->footer_rows++ == 0) {
    g_free(rows->footer_text);
    rows->footer_text = csv_excerpt(line->text);
    rows->footer_line = row->line;
  }
  return rows->footer_rows <= MAX_FOOTER_ROWS || fail_footer(rows, error);
}

static gboolean release_held_rows(CsvRows *rows, GError **error) {
  if (rows->footer_rows > 0 && !fail_footer(rows, error))
    return FALSE;
  for (; rows->held_rows > 0; rows->held_rows--)
    if (!add_frame(rows, NULL))
      return FALSE;
  return TRUE;
}

/* A column that was left out unasked must not turn out to be a channel. */
static gboolean check_left_out(CsvRows *rows, const CsvRow *row, GError **error) {
  for (guint i = 0; i < MIN(row->count, rows->layout->width); i++) {
    CsvColumn *column = &rows->layout->columns[i];
    CsvCell cell;
    if (!column->watched || !csv_cell_read_plain(row->cells[i], &cell) ||
        csv_cell_read(row->cells[i], rows->missing).kind != CSV_NUMBER)
      continue;
    g_autofree char *text = csv_excerpt(row->cells[i]);
    GError *notice = NULL;
    csv_fail(&notice, row->line,
             "column %s has the number %s, but was left out because its first rows are not "
             "numbers. Name the columns to read with columns.",
             column->label, text);
    /* Remarks may be a bare integer now and then. */
    if (rows->options->strict && (column->kind == CSV_EMPTY || cell.mark)) {
      g_propagate_error(error, notice);
      return FALSE;
    }
    warn_once(rows, WARNED_LEFT_OUT, notice);
  }
  return TRUE;
}

/* In a single column, a spreadsheet writes an empty cell as a blank line. */
static void note_blank_line(CsvRows *rows, guint64 line) {
  GError *notice = NULL;
  csv_fail(&notice, line, "blank lines are skipped. Write NaN in one that is a missing sample.");
  warn_once(rows, WARNED_BLANK, notice);
}

static double read_time(CsvRows *rows, const CsvRow *row) {
  CsvLayout *layout = rows->layout;
  CsvTime *time = &layout->time;
  CsvCell cell = {.value = rows->frame[0]};
  if (!time->stamps && time->column != layout->picks[0]) {
    cell = csv_cell_read(time->column < row->count ? row->cells[time->column] : "", rows->missing);
    if (!apply_mark(layout, &layout->columns[time->column], &cell))
      return NAN;
  }
  return csv_time_read(time, row->cells, row->count, cell.value);
}

static void explain_step(CsvRows *rows, const CsvRow *row, double step, const char *label) {
  const CsvLayout *layout = rows->layout;
  GError *notice = NULL;
  if (step <= 0 && *label && rows->label->len > 0 && !g_str_equal(label, rows->label->str) &&
      !(rows->warned & WARNED_SIGNALS)) {
    g_autofree char *before = csv_excerpt(rows->label->str);
    g_autofree char *after = csv_excerpt(label);
    csv_fail(&notice, row->line,
             "the time starts again as column %s goes from \"%s\" to \"%s\", so the file holds "
             "two signals or runs, or more, in the same columns. Give each signal its own column.",
             layout->columns[rows->label_column].label, before, after);
    warn_once(rows, WARNED_SIGNALS, notice);
    rows->warned |= WARNED_TIME;
  } else if (!rows->options->emit_time && !(rows->warned & WARNED_TIME)) {
    const char *fault = step > 0 ? "has a gap or an uneven step" : "is missing";
    if (step <= 0)
      fault = step < 0 ? "goes backwards" : "repeats";
    csv_fail(&notice, row->line,
             "the time in column %s %s. A model with lags learns nothing across this or any later "
             "such row. `sysident fit` sorts and resamples a log; time-column=none takes the rows "
             "as evenly spaced.",
             layout->columns[layout->time.column].label, fault);
    warn_once(rows, WARNED_TIME, notice);
  }
}

/* Adds `frame`, which is that of `row`. It starts a block if it does not follow the one before. */
static gboolean add_sample(CsvRows *rows, const CsvRow *row) {
  CsvTime *time = &rows->layout->time;
  if (!time->found)
    return add_frame(rows, rows->frame);
  const double now = rows->frame[rows->layout->channels] = read_time(rows, row);
  const double step = now - rows->time;
  const char *label = (guint)rows->label_column < row->count ? row->cells[rows->label_column] : "";
  const gboolean follows = ++rows->timed_rows == 1 || csv_time_follow(time, step) ||
                           (rows->timed_rows == 2 && time->starts_with_step);
  rows->time = now;
  if (!follows)
    explain_step(rows, row, step, label);
  if (rows->label_column >= 0)
    g_string_assign(rows->label, label);
  const gboolean discont = !follows && !rows->options->emit_time;
  const gboolean refined = (rows->timed_rows & (rows->timed_rows - 1)) == 0 &&
                           fabs(time->period.mean - rows->period) > PERIOD_TOLERANCE * rows->period;
  if ((discont || refined) && !csv_rows_flush(rows))
    return FALSE;
  if (refined)
    describe(rows);
  rows->discont |= discont;
  return add_frame(rows, rows->frame);
}

/* Nearly every row has nothing to judge. */
static gboolean read_ordinary_row(const CsvRows *rows, const CsvRow *row) {
  const CsvLayout *layout = rows->layout;
  if (rows->held_rows > 0 || rows->missing || !has_right_length(layout, row) ||
      (layout->picks[0] > 0 && is_summary(rows, row)))
    return FALSE;
  for (guint i = 0; i < layout->channels; i++) {
    const guint index = layout->picks[i];
    CsvCell cell;
    if (index >= row->count || !csv_cell_read_plain(row->cells[index], &cell) ||
        (cell.mark != layout->columns[index].mark && cell.mark))
      return FALSE;
    rows->frame[i] = cell.value;
  }
  return TRUE;
}

static gboolean read_row(CsvRows *rows, const CsvRow *row, const CsvLine *line, GError **error) {
  const CsvLayout *layout = rows->layout;
  if (read_ordinary_row(rows, row))
    return (!rows->watching || check_left_out(rows, row, error)) && add_sample(rows, row);
  if (is_empty(row) && (layout->width > 1 || row->count != 1)) {
    rows->held_rows += row->count >= layout->least_cells;
    return TRUE;
  }
  if (is_summary(rows, row))
    return hold_footer(rows, row, line, error);
  GError *fault = read_frame(rows, row);
  /* With the first column unread, a footer that is padded with separators has no fault. */
  const gboolean suspect = fault || (isnan(rows->frame[0]) && layout->columns[0].kind != CSV_TEXT);
  if (suspect && may_be_footer(rows, row)) {
    g_clear_error(&fault);
    return hold_footer(rows, row, line, error);
  }
  if (rows->held_rows > 0 && !release_held_rows(rows, error)) {
    g_clear_error(&fault);
    return FALSE;
  }
  return (!fault || tolerate(rows, fault, error)) &&
         (!rows->watching || check_left_out(rows, row, error)) && add_sample(rows, row);
}

gboolean csv_rows_read(CsvRows *rows, const CsvLine *line, GError **error) {
  rows->previous_step = rows->step ? rows->step : 1;
  rows->step = line->number - rows->previous_line;
  if (rows->layout->width == 1 && rows->step > 1)
    note_blank_line(rows, rows->previous_line + 1);
  rows->previous_line = line->number;
  CsvRow row;
  const CsvSplit split = csv_splitter_feed(rows->splitter, line, &row, error);
  return split == CSV_SPLIT_ROW ? read_row(rows, &row, line, error) : split != CSV_SPLIT_FAILED;
}

gboolean csv_rows_finish(CsvRows *rows, GError **error) {
  if (!csv_splitter_finish(rows->splitter, error))
    return FALSE;
  if (rows->footer_rows > 0) {
    GError *notice = NULL;
    csv_fail(&notice, rows->footer_line, "\"%s\" and what follows is a footer, and was not read.",
             rows->footer_text);
    warn_once(rows, WARNED_FOOTER, notice);
  }
  return TRUE;
}
