/* Threads fork at the same time, one is cancelled, and the main thread ends before the last. */
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static int well;

int tick(void) { return 0; }

static void *fork_often(void *unused) {
  for (int i = 0; i < 8; i++) {
    int status;
    pid_t child = fork();
    if (child == 0) _exit(tick());
    tick();
    waitpid(child, &status, 0);
    __atomic_add_fetch(&well, status == 0, __ATOMIC_RELAXED);
  }
  return NULL;
}

static void *idle(void *unused) {
  for (;;) pause();
}

static void *outlive(void *main_thread) {
  pthread_join((pthread_t)main_thread, NULL);
  tick(), tick();
  printf("%d children were well\n", well);
  return NULL;
}

int main(void) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, i ? fork_often : idle, NULL);
  for (int i = 1; i < 4; i++) pthread_join(threads[i], NULL);
  pthread_cancel(threads[0]);
  pthread_join(threads[0], NULL);
  pthread_create(&threads[0], NULL, outlive, (void *)pthread_self());
  pthread_exit(NULL);
}
