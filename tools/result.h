/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Shows and saves a job's final report. */
#pragma once

#include "gstsysidentmodel.h"
#include "options.h"

/* Keeps a copy of each report in *user_data, a GstStructure *, in place of the one before. */
void result_keep_last(GstStructure *report, gpointer user_data);

/* Fails if there is no report, or no model in it. */
GstSysidentModel *result_model(const GstStructure *report);

/* Takes out what is only good for going on with the very stream that the element saw. */
void result_drop_state(GstStructure *report);

/* The equations, as identlog prints them. */
void result_say_model(const GstStructure *report);

/* The same under a name of its own, and without the first frames, which were only history. */
void result_say_response(const GstStructure *report, const char *name, guint64 history);

/* Prints the report if --json was given. */
void result_print_json(const Options *options, const GstStructure *report);

/* Writes it as an identlog file of one line. `output` may be NULL. */
void result_save(const Output *output, const GstStructure *report);

/* Fails with the library's message, unless all went well. */
void check_status(sysident_status status, const sysident_error *error);
