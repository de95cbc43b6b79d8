/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Temporary files that do not outlive the process, even when a signal ends it. */
#pragma once

/* Makes an empty, hidden file in the folder. The name lasts for ever. NULL, with errno, on failure.
 */
const char *scratch_create(const char *folder);

/* Safe in a signal handler. */
void scratch_remove_all(void);
