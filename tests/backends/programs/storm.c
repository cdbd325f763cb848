/* Two threads call tick, and so do the handlers of the signals that a child sends to them.
   The child answers each handler with the next signal, so signals land at every stage of a stop. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNALS = 60 };
static int ticks, handled, in_order = 1, answers[2];

void tick(void) { __atomic_add_fetch(&ticks, 1, __ATOMIC_RELAXED); }

static void handler(int number, siginfo_t *info, void *context) {
  tick();
  in_order &= info->si_code == SI_QUEUE && info->si_value.sival_int == handled;
  __atomic_add_fetch(&handled, 1, __ATOMIC_SEQ_CST);
  write(answers[1], "", 1);
}

static void *work(void *unused) {
  while (__atomic_load_n(&handled, __ATOMIC_SEQ_CST) < SIGNALS) tick();
  return NULL;
}

int main(void) {
  pthread_t thread;
  sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
  pipe(answers);
  if (fork() == 0) {
    char answer;
    close(answers[1]);
    for (int i = 0; i < SIGNALS; i++) {
      sigqueue(getppid(), SIGRTMIN, (union sigval){.sival_int = i});
      if (read(answers[0], &answer, 1) != 1) break;
    }
    _exit(0);
  }
  pthread_create(&thread, NULL, work, NULL);
  work(NULL);
  pthread_join(thread, NULL);
  wait(NULL);
  printf("%d %d %d\n", ticks, handled, in_order);
}
