/* Two threads call tick again and again, one sleeps, and the main one echoes its input. It blocks SIGINT,
   with which debuggers like to interrupt. Exits with 0 only if nothing went wrong. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

unsigned long tick(unsigned long value) { return value + 1; }

static void *work(void *unused) {
  for (unsigned long i = 0;; i++, usleep(200))
    if (tick(i) != i + 1) _exit(1);
}

static void *rest(void *unused) {
  nanosleep(&(struct timespec){.tv_sec = 1000}, NULL);
  _exit(2);
}

static void acknowledge(int number, siginfo_t *info, void *context) { dprintf(1, "from %d\n", info->si_pid); }

int main(void) {
  pthread_t thread;
  sigset_t set;
  char c;
  long size;
  sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = acknowledge, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
  sigfillset(&set);
  pthread_sigmask(SIG_SETMASK, &set, NULL);
  pthread_create(&thread, NULL, rest, NULL);
  for (int i = 0; i < 2; i++) pthread_create(&thread, NULL, work, NULL);
  sigemptyset(&set);
  sigaddset(&set, SIGINT);
  pthread_sigmask(SIG_SETMASK, &set, NULL);
  write(1, "ready\n", 6);
  while ((size = read(0, &c, 1)) > 0) write(1, &c, 1);
  return size < 0 ? 3 : 0;
}
