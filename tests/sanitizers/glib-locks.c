/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* GLib's locks are bare futexes in a library that is not instrumented, so ThreadSanitizer cannot
 * see them and would call all that they guard a race. These wrappers tell it of each. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <glib.h>
#include <pthread.h>

/* From sanitizer/tsan_interface.h, which not every compiler's package brings. */
void __tsan_acquire(void *address);
void __tsan_release(void *address);

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

void g_mutex_lock(GMutex *mutex) {
  REAL(g_mutex_lock)(mutex);
  __tsan_acquire(mutex);
}

gboolean g_mutex_trylock(GMutex *mutex) {
  gboolean locked = REAL(g_mutex_trylock)(mutex);
  if (locked)
    __tsan_acquire(mutex);
  return locked;
}

void g_mutex_unlock(GMutex *mutex) {
  __tsan_release(mutex);
  REAL(g_mutex_unlock)(mutex);
}

void g_rec_mutex_lock(GRecMutex *rec_mutex) {
  REAL(g_rec_mutex_lock)(rec_mutex);
  __tsan_acquire(rec_mutex);
}

/* This one is a pthread mutex, made on first use. GLib locks and unlocks it by tail calls, which
 * ThreadSanitizer sees, but its try would be ignored as a call from GLib. */
gboolean g_rec_mutex_trylock(GRecMutex *rec_mutex) {
  pthread_mutex_t *made = g_atomic_pointer_get(&rec_mutex->p);
  gboolean locked = made ? pthread_mutex_trylock(made) == 0 : REAL(g_rec_mutex_trylock)(rec_mutex);
  if (locked)
    __tsan_acquire(rec_mutex);
  return locked;
}

void g_rec_mutex_unlock(GRecMutex *rec_mutex) {
  __tsan_release(rec_mutex);
  REAL(g_rec_mutex_unlock)(rec_mutex);
}

void g_cond_wait(GCond *cond, GMutex *mutex) {
  __tsan_release(mutex);
  REAL(g_cond_wait)(cond, mutex);
  __tsan_acquire(mutex);
}

gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time) {
  __tsan_release(mutex);
  gboolean signalled = REAL(g_cond_wait_until)(cond, mutex, end_time);
  __tsan_acquire(mutex);
  return signalled;
}

/* The caller's fast path is an atomic load of the same word. */
gboolean(g_once_init_enter)(volatile void *location) {
  gboolean first = REAL(g_once_init_enter)(location);
  __tsan_acquire((void *)location);
  return first;
}

void(g_once_init_leave)(volatile void *location, gsize result) {
  __tsan_release((void *)location);
  REAL(g_once_init_leave)(location, result);
}

/* A queue's calls to its own lock stay inside GLib. GstHarness hands events over in one. */
void g_async_queue_push(GAsyncQueue *queue, gpointer data) {
  __tsan_release(queue);
  REAL(g_async_queue_push)(queue, data);
}

gpointer g_async_queue_try_pop(GAsyncQueue *queue) {
  gpointer data = REAL(g_async_queue_try_pop)(queue);
  __tsan_acquire(queue);
  return data;
}

gpointer g_async_queue_timeout_pop(GAsyncQueue *queue, guint64 timeout) {
  gpointer data = REAL(g_async_queue_timeout_pop)(queue, timeout);
  __tsan_acquire(queue);
  return data;
}
