/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Rows of bare separators and lines of words mean one thing between samples and another after the
 * last one, so they are only counted until a sample or the end shows which. */
#include "csvrows.h"

#include <math.h>
#include <string.h>

enum {
  BLOCK_VALUES = 8192,
  MAX_FOOTER_ROWS = 100,
};

/* The sink hears of a period that has moved by more than this part, whenever the rows double. */
#define PERIOD_TOLERANCE 1e-6

#define LENIENT_CURE "strict=false to read what is unreadable as NaN"

struct CsvRows {
  CsvLayout *layout;
  const CsvOptions *options;
  const CsvSink *sink;
  CsvSplitter *splitter;
  gboolean warned_of_fault, warned_of_blank, warned_of_time, warned_of_signals;
  guint64 previous_line;
  guint64 step; /* lines from the one before to this one; above 1 after blank ones */
  guint64 previous_step;
  guint64 held_rows; /* since the last sample */
  guint footer_rows; /* those of them that have words */
  guint64 footer_line;
  CsvExcerpt footer;
  guint text_column; /* the first, or G_MAXUINT */
  GString *text;     /* its cell in the last sample */
  double period;     /* as the sink knows it */
  guint stride;      /* the channels, and the time if that is one */
  gsize filled;      /* frames in the block */
  gboolean discont;  /* at its start */
  double block[BLOCK_VALUES + CSV_MAX_COLUMNS + 1];
  double frame[CSV_MAX_COLUMNS + 1];
};

#define NAME(rows, column) (csv_quote((rows)->layout->columns[column].name).text)

/* Warns, unless `*warned` says that it has. With `error` it is a fault, which ends a strict
 * reading. */
G_GNUC_PRINTF(5, 6)
static gboolean report(CsvRows *rows, gboolean *warned, GError **error, guint64 line,
                       const char *format, ...) {
  if (warned && *warned && !(error && rows->options->strict))
    return TRUE;
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *cause = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  if (error && rows->options->strict)
    return csv_fail(error, line, "%s", cause);
  g_autoptr(GError) notice = NULL;
  csv_fail(&notice, line, "%s%s", cause,
           error ? " Reading on, with NaN for this fault and any later one." : "");
  rows->sink->warn(notice->message, rows->sink->user_data);
  if (warned)
    *warned = TRUE;
  return TRUE;
}

static void describe(CsvRows *rows) {
  const CsvLayout *layout = rows->layout;
  const CsvTime *time = &layout->time;
  g_autofree const char **names = g_new0(const char *, layout->channels + 2);
  for (guint i = 0; i < layout->channels && (layout->named || rows->options->emit_time); i++)
    names[i] = layout->named ? layout->columns[layout->picks[i]].name : "";
  names[layout->channels] = rows->options->emit_time ? "time" : NULL;
  rows->period = time->period.mean;
  const char *time_column = time->found ? layout->columns[time->column].name : NULL;
  const CsvFormat format = {rows->stride, names, time_column, time->unit > 0, rows->period};
  rows->sink->describe(&format, rows->sink->user_data);
}

CsvRows *csv_rows_new(CsvLayout *layout, const CsvOptions *options, const CsvSink *sink) {
  CsvRows *rows = g_new0(CsvRows, 1);
  rows->layout = layout;
  rows->options = options;
  rows->sink = sink;
  rows->splitter = csv_splitter_new(layout->separator);
  rows->previous_line = layout->first_line - 1;
  rows->text_column = G_MAXUINT;
  rows->text = g_string_new(NULL);
  rows->stride = layout->channels + (options->emit_time ? 1 : 0);
  rows->frame[layout->channels] = NAN;
  describe(rows);
  if (layout->cut_line)
    report(rows, NULL, NULL, layout->cut_line, "this is only the end of a row, and was not read.");
  for (guint i = 0; i < layout->width; i++) {
    if (layout->columns[i].kind == CSV_TEXT)
      rows->text_column = MIN(rows->text_column, i);
    if (layout->columns[i].readable)
      report(rows, NULL, NULL, layout->first_line,
             "column %s has no plain numbers, and was left out. To read it, name it in columns.",
             NAME(rows, i));
  }
  return rows;
}

void csv_rows_free(CsvRows *rows) {
  csv_layout_free(rows->layout);
  csv_splitter_free(rows->splitter);
  g_string_free(rows->text, TRUE);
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
  double *next = rows->block + rows->filled++ * rows->stride;
  for (guint i = 0; i < rows->stride; i++)
    next[i] = frame ? frame[i] : NAN;
  return (rows->filled + 1) * rows->stride <= BLOCK_VALUES || csv_rows_flush(rows);
}

static const char *text_at(const CsvRow *row, guint column) {
  return column < row->count ? row->cells[column] : "";
}

/* Whether the cell has a value or stands for none. It settles what the mark in a number means. */
static inline gboolean read_cell(const CsvRows *rows, const CsvRow *row, guint index,
                                 CsvCell *cell) {
  CsvColumn *column = &rows->layout->columns[index];
  const char *text = text_at(row, index);
  char *const *missing = rows->options->missing_cells;
  if (!missing && csv_cell_read_plain(text, cell) && (cell->mark == column->mark || !cell->mark))
    return TRUE; /* nearly always */
  if (missing || !csv_cell_read_affixed(text, cell) || cell->affix != column->affix)
    *cell = csv_cell_read(text, missing);
  if (cell->affix ? cell->affix != column->affix : cell->kind != CSV_NUMBER)
    return cell->kind <= CSV_MISSING;
  cell->kind = CSV_NUMBER;
  if (!column->mark && (!cell->doubtful || cell->mark == rows->layout->usual_mark))
    column->mark = cell->mark;
  if (cell->mark == column->mark || !cell->mark)
    return TRUE;
  cell->value = round(cell->value * 1000);
  return cell->doubtful && rows->layout->groups;
}

static gboolean refuse_cell(CsvRows *rows, const CsvRow *row, guint index, GError **error) {
  CsvCell cell;
  read_cell(rows, row, index, &cell);
  const char *cause =
      "is not a number. Mend it, leave the column out with columns, list it in missing if it "
      "stands "
      "for no value, set first-line or last-line if the row is no sample, or set " LENIENT_CURE;
  if (cell.kind == CSV_NUMBER)
    cause = cell.doubtful ? "may be decimal or group thousands. Set decimal=point or decimal=comma"
                          : "has another decimal mark than the column. Mend it, set decimal if the "
                            "column was mistaken, or set " LENIENT_CURE;
  return report(rows, &rows->warned_of_fault, error, row->line, "%s%s in column %s %s.",
                cell.kind == CSV_NUMBER && cell.doubtful ? "the mark in " : "",
                csv_quote(row->cells[index]).text, NAME(rows, index), cause);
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

/* Fills `frame`, with NaN for what is unreadable. Returns the first such column, or -1. */
static int read_frame(CsvRows *rows, const CsvRow *row, gboolean aligned) {
  int unreadable = -1;
  for (guint i = rows->layout->channels; i-- > 0;) {
    CsvCell cell;
    const gboolean readable = read_cell(rows, row, rows->layout->picks[i], &cell);
    rows->frame[i] = readable && aligned ? cell.value : NAN;
    unreadable = readable ? unreadable : (int)rows->layout->picks[i];
  }
  return unreadable;
}

static gboolean is_empty(const CsvRow *row) {
  for (guint i = 0; i < row->count; i++)
    if (row->cells[i][0])
      return FALSE;
  return TRUE;
}

/* A footer starts with a word. It is a summary such as "Total,12", or is too short for a sample, or
 * has no value where one belongs. A full row of words is more likely a sample that failed. */
static gboolean is_footer(const CsvRows *rows, const CsvRow *row, gboolean faulty) {
  const CsvLayout *layout = rows->layout;
  const char *label = row->cells[0];
  const gboolean labelled = layout->columns[0].kind == CSV_TEXT;
  /* Among labels, "min" or "mean" may well name a sample. */
  if (labelled && g_ascii_strncasecmp(label, "total", strlen("total")) == 0 &&
      csv_is_summary_label(label))
    return TRUE;
  CsvCell cell;
  if ((!faulty && (labelled || !g_ascii_isalpha(*label))) || read_cell(rows, row, 0, &cell) ||
      cell.kind != CSV_TEXT)
    return FALSE;
  const gboolean undated = layout->columns[0].kind == CSV_STAMP && !strpbrk(label, "0123456789");
  if (rows->footer_rows > 0 ||
      (!labelled && (rows->step > rows->previous_step || undated || csv_is_summary_label(label))))
    return TRUE;
  guint kinds[CSV_TEXT + 1] = {0};
  for (guint i = 0; i < layout->width; i++)
    kinds[csv_cell_read(text_at(row, i), NULL).kind] += layout->columns[i].kind == CSV_NUMBER;
  return has_right_length(layout, row) ? !kinds[CSV_NUMBER] && kinds[CSV_EMPTY]
                                       : !kinds[CSV_NUMBER] || !labelled;
}

static gboolean refuse_footer(CsvRows *rows, GError **error) {
  rows->footer_rows = 0;
  return report(rows, &rows->warned_of_fault, error, rows->footer_line,
                "there is text in the middle of the numbers (%s). Start the line with \"# \", set "
                "first-line or last-line to read one part of the file, or set " LENIENT_CURE ".",
                rows->footer.text);
}

/* A column that was left out unasked must not turn out to be a channel. */
static gboolean check_left_out(CsvRows *rows, const CsvRow *row, GError **error) {
  for (guint i = 0; i < MIN(row->count, rows->layout->width); i++) {
    CsvColumn *column = &rows->layout->columns[i];
    CsvCell cell;
    if (!column->watched || !csv_cell_read_plain(row->cells[i], &cell) ||
        csv_cell_read(row->cells[i], rows->options->missing_cells).kind != CSV_NUMBER)
      continue;
    /* Remarks may be a bare integer now and then. */
    const gboolean fatal = rows->options->strict && (column->kind == CSV_EMPTY || cell.mark);
    if (!report(rows, &column->readable, fatal ? error : NULL, row->line,
                "column %s has the number %.60s, but was left out because its first rows are not "
                "numbers. Name the columns to read with columns.",
                NAME(rows, i), row->cells[i]))
      return FALSE;
  }
  return TRUE;
}

static void explain_step(CsvRows *rows, const CsvRow *row, double step) {
  const char *text = text_at(row, rows->text_column);
  if (!rows->warned_of_signals && step <= 0 && *text && rows->text->len &&
      !g_str_equal(text, rows->text->str)) {
    report(
        rows, &rows->warned_of_signals, NULL, row->line,
        "the time starts again as column %s goes from %s to %s, so the file holds two signals or "
        "runs, or more, in the same columns. Give each signal its own column.",
        NAME(rows, rows->text_column), csv_quote(rows->text->str).text, csv_quote(text).text);
  } else if (!rows->warned_of_time && !rows->options->emit_time) {
    const char *forwards = step > 0 ? "has a gap or an uneven step" : "is missing";
    const char *backwards = step < 0 ? "goes backwards" : "repeats";
    report(rows, NULL, NULL, row->line,
           "the time in column %s %s. A model with lags learns nothing across this or any later "
           "such row. `sysident fit` sorts and resamples a log; time-column=none takes the rows as "
           "evenly spaced.",
           NAME(rows, rows->layout->time.column), step <= 0 ? backwards : forwards);
  }
  rows->warned_of_time = TRUE;
}

/* Puts the row's time in `frame`, and starts a block if it does not follow the one before. */
static gboolean follow_time(CsvRows *rows, const CsvRow *row) {
  CsvTime *time = &rows->layout->time;
  CsvCell cell = {.value = rows->frame[0]};
  if (!time->stamps && time->column != rows->layout->picks[0] &&
      !read_cell(rows, row, time->column, &cell))
    cell.value = NAN;
  const double step = csv_time_read(time, row->cells, row->count, cell.value);
  rows->frame[rows->layout->channels] = time->now;
  const gboolean follows = csv_time_follow(time, step);
  if (!follows)
    explain_step(rows, row, step);
  if (rows->text_column != G_MAXUINT)
    g_string_assign(rows->text, text_at(row, rows->text_column));
  const gboolean discont = !follows && !rows->options->emit_time;
  const gboolean refined = (time->rows & (time->rows - 1)) == 0 &&
                           fabs(time->period.mean - rows->period) > PERIOD_TOLERANCE * rows->period;
  if ((discont || refined) && !csv_rows_flush(rows))
    return FALSE;
  if (refined)
    describe(rows);
  rows->discont |= discont;
  return TRUE;
}

static gboolean read_row(CsvRows *rows, const CsvRow *row, const CsvLine *line, GError **error) {
  const CsvLayout *layout = rows->layout;
  if (is_empty(row) && (layout->width > 1 || row->count != 1)) {
    rows->held_rows += row->count >= layout->least_cells;
    return TRUE;
  }
  const gboolean aligned = has_right_length(layout, row);
  const int unreadable = read_frame(rows, row, aligned);
  if (is_footer(rows, row, unreadable >= 0 || !aligned)) {
    rows->held_rows++;
    if (rows->footer_rows++ == 0) {
      rows->footer = csv_quote(line->text);
      rows->footer_line = row->line;
    }
    return rows->footer_rows <= MAX_FOOTER_ROWS || refuse_footer(rows, error);
  }
  if (rows->footer_rows > 0 && !refuse_footer(rows, error))
    return FALSE;
  for (; rows->held_rows > 0; rows->held_rows--)
    if (!add_frame(rows, NULL))
      return FALSE;
  if (unreadable >= 0 && !refuse_cell(rows, row, (guint)unreadable, error))
    return FALSE;
  if (!aligned &&
      !report(rows, &rows->warned_of_fault, error, row->line,
              "the row has %u cell%s, but the table has %u column%s. Mend it, set first-line or "
              "last-line if it is no sample, or set " LENIENT_CURE ".",
              row->count, row->count == 1 ? "" : "s", layout->width, layout->width == 1 ? "" : "s"))
    return FALSE;
  return (layout->channels == layout->width || check_left_out(rows, row, error)) &&
         (!layout->time.found || follow_time(rows, row)) && add_frame(rows, rows->frame);
}

gboolean csv_rows_read(CsvRows *rows, const CsvLine *line, GError **error) {
  rows->previous_step = rows->step ? rows->step : 1;
  rows->step = line->number - rows->previous_line;
  /* In a single column, a spreadsheet writes an empty cell as a blank line. */
  if (rows->layout->width == 1 && rows->step > 1)
    report(rows, &rows->warned_of_blank, NULL, rows->previous_line + 1,
           "blank lines are skipped. Write NaN in one that is a missing sample.");
  rows->previous_line = line->number;
  CsvRow row;
  const CsvSplit split = csv_splitter_feed(rows->splitter, line, &row, error);
  return split == CSV_SPLIT_ROW ? read_row(rows, &row, line, error) : split != CSV_SPLIT_FAILED;
}

gboolean csv_rows_finish(CsvRows *rows, GError **error) {
  return csv_splitter_finish(rows->splitter, error) &&
         (rows->footer_rows == 0 ||
          report(rows, NULL, NULL, rows->footer_line,
                 "%s and what follows is a footer, and was not read.", rows->footer.text));
}
